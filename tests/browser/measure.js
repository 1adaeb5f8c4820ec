// Times the dashboard on a month of made-up traffic: node tests/browser/measure.js VISITORS_A_DAY

import { chromium } from "@playwright/test";
import { executablePath, QUIET } from "./support/chromium.js";
import { openDashboard } from "./support/fixtures.js";
import { Service } from "./support/service.js";
import { sendTraffic } from "./support/traffic.js";

const [DAYS, PAGES, RUNS] = [30, 2000, 11];
const VIEWS = ["period=past30d", "period=past30d&page=/pricing", "period=past7d", "period=yesterday"];

/** Runs in the page. Resolves to the time from the navigation's start until the frame that shows every card. */
function watchDrawing() {
  window.drawn = new Promise((done) => {
    const look = () => {
      if (document.querySelector("main[aria-busy=false] .cohorts")) setTimeout(() => done(performance.now()));
      else requestAnimationFrame(look);
    };
    look();
  });
}

/** In a new profile, so with nothing cached. */
async function time(browser, site, query) {
  const page = await browser.newPage();
  await page.addInitScript(watchDrawing);
  await openDashboard(page, site, query);
  const milliseconds = await page.evaluate(() => window.drawn);
  await page.close();
  return Math.round(milliseconds);
}

const service = new Service();
const browser = await chromium.launch({ executablePath, args: QUIET });
try {
  await service.start();
  const site = await service.addSite();
  const events = await sendTraffic(site, { days: DAYS, pages: PAGES, visitorsOn: () => Number(process.argv[2]) });
  console.log(`${events} events from ${(await site.get("/uv?period=past30d")).visitors} visitors`);
  for (const query of VIEWS) {
    const times = [];
    while (times.length < RUNS) times.push(await time(browser, site, query));
    times.sort((one, other) => one - other);
    console.log(`${query}: median ${times[RUNS >> 1]} ms, from ${times[0]} to ${times.at(-1)}`);
  }
} finally {
  await browser.close();
  await service.stop();
}
