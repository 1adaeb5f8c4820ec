// Made-up traffic for a shop, the same on every run.

import { daysAgo } from "./service.js";

const PAGES = ["/", "/pricing", "/docs", "/blog", "/docs/install", "/blog/counting-visitors", "/about", "/signup"];
const REFERRERS = [
  "",
  "google.com",
  "github.com",
  "baidu.com",
  "reddit.com",
  "chatgpt.com",
  "mail.google.com",
  "bing.com",
];
const EVENTS = ["signup", "download", "subscribe", "like", "share"];
const BATCH = 10_000;

let state = 1;

/** Lehmer's generator. */
function random() {
  state = (state * 48_271) % 2_147_483_647;
  return state / 2_147_483_647;
}

/** A rank below `count`, where each is about as likely as 1 / rank. */
function rank(count) {
  return Math.floor((count + 1) ** random()) - 1;
}

function address(index) {
  return `https://shop.example${PAGES[index] ?? `/items/${index}`}`;
}

function* eventsOf(visitor, day, pages) {
  const time = `${day}T${String(Math.floor((random() + random()) * 12)).padStart(2, "0")}:30`;
  const source = rank(pages / 10);
  const host = REFERRERS[source] ?? `blog${source}.example`;
  const url = address(rank(pages));
  const landing = { visitor, time, url, referrer: host && `https://${host}/` };
  yield landing;
  if (random() < 0.5) yield { visitor, time, url: address(rank(pages)), referrer: url };
  if (random() < 0.05) yield { ...landing, event: EVENTS[rank(EVENTS.length)] };
}

/**
 * Fills the days up to yesterday. After the first, 30% of a day's visitors have come before, most of them lately.
 * `visitorsOn` gives the visitors of the day that was so many days ago. Returns the number of events.
 */
export async function sendTraffic(site, { days, pages, visitorsOn }) {
  let [known, sent, batch, sending] = [0, 0, [], undefined];
  const flush = async () => {
    await sending;
    sending = site.send(batch);
    [sent, batch] = [sent + batch.length, []];
  };
  for (let ago = days; ago > 0; ago--) {
    const [day, wanted] = [daysAgo(ago), visitorsOn(ago)];
    const visitors = new Set();
    while (visitors.size < Math.min(wanted * 0.3, known / 2)) visitors.add(Math.ceil(known * random() ** 0.2));
    while (visitors.size < wanted) visitors.add(++known);
    for (const visitor of visitors) {
      for (const event of eventsOf(visitor, day, pages)) {
        if (batch.length === BATCH) await flush();
        batch.push(event);
      }
    }
  }
  await flush();
  await sending;
  return sent;
}
