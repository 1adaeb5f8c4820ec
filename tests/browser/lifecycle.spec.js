// Prerendering and the back/forward cache.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openUndriven } from "./support/chromium.js";
import { test as base, expect, scriptTag } from "./support/fixtures.js";

/** `browse()` opens the site's first page, and `order(code)` has the page that is showing run the code. */
const test = base.extend({
  chromium: async ({ website }, use) => {
    const [profile, orders] = [mkdtempSync(join(tmpdir(), "uvcount-chromium-")), []];
    website.pages["/order"] = (_, response) => response.end(orders.shift());
    let program;
    await use({ browse: () => (program = openUndriven(website.url, profile)), order: (code) => orders.push(code) });
    await program?.stop();
    rmSync(profile, { recursive: true });
  },
});

const OBEY = `<script>(async () => {
  for (;;) {
    await new Promise((later) => setTimeout(later, 50));
    if (!document.prerendering) eval(await (await fetch("/order")).text());
  }
})()</script>`;

test("a page that Back restores is one more view", async ({ chromium, site, website }) => {
  website.pages["/"] = `${scriptTag(site)}${OBEY}<script>onpageshow = (event) => report(event.persisted)</script>`;
  website.pages["/untracked"] = `${OBEY}<script>report("left")</script>`;
  chromium.browse();
  await site.shows({ views: 1 });
  await expect.poll(() => website.reports).toEqual(["false"]);
  chromium.order('location = "/untracked"');
  await expect.poll(() => website.reports).toEqual(["false", "left"]);
  chromium.order("history.back()");
  await expect.poll(() => website.reports).toEqual(["false", "left", "true"]);
  await site.shows({ visitors: 1, views: 2 });
});

test("a prerendered page counts when it is opened, and not before", async ({ chromium, site, website }) => {
  const rules = JSON.stringify({ prerender: [{ urls: ["/opened", "/unseen"] }] });
  website.pages["/"] = `${OBEY}<script type="speculationrules">${rules}</script>`;
  website.pages["/opened"] = website.pages["/unseen"] = `${scriptTag(site)}<script>
    onload = () => {
      uvcount("loaded");
      report(document.prerendering);
    };
  </script>`;
  chromium.browse();
  await expect.poll(() => website.reports).toEqual(["true", "true"]);
  await site.shows({ visitors: 0 });

  chromium.order('location = "/opened"');
  await site.shows({ visitors: 1, views: 1 });
  await site.shows({ count: 1 }, "event=loaded");
  expect(await site.top("page")).toEqual({ "/opened": 1 });
  expect(website.reports, "the page was not loaded again").toHaveLength(2);
});
