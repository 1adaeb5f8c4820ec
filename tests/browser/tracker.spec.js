import { expect, scriptTag, test } from "./support/fixtures.js";

/**
 * Opens a tracked page. The result gives the beacons so far, as `path` or `path event`; an event of its own marks
 * their end, so that no test has to wait for one that never comes.
 */
async function open({ page, site, website }, path, html = scriptTag(site)) {
  const beacons = [];
  page.on("request", (request) => request.url().endsWith("/beacon") && beacons.push(request.postDataJSON()));
  website.pages["*"] = html;
  await page.goto(website.url + path);
  return async () => {
    await page.evaluate(() => window.uvcount("end"));
    await expect.poll(() => beacons.at(-1)?.event).toBe("end");
    return beacons.filter(({ event }) => !event).map(({ url }) => url.replace(website.url, ""));
  };
}

const stored = (page) => page.evaluate(() => [Object.keys(localStorage), Object.keys(sessionStorage), document.cookie]);

test("a browser is one visitor across pages, and another browser is another", async ({
  page,
  browser,
  site,
  website,
}) => {
  await open({ page, site, website }, "/docs");
  await site.shows({ visitors: 1, views: 1 });
  await page.goto(`${website.url}/docs/`);
  await site.shows({ visitors: 1, views: 2 });
  expect(await stored(page)).toEqual([["uvcount"], [], ""]);

  const other = await browser.newPage();
  await other.goto(website.url);
  await site.shows({ visitors: 2, views: 3, exact: true });
  expect(await site.top("page")).toEqual({ "/docs": 2, "/": 1 });
  await other.close();
});

test("single-page navigation counts, and only the landing and events have a source", async ({
  page,
  site,
  website,
}) => {
  website.pages["/elsewhere"] = `<a href="${website.url}/">Go</a>`;
  const views = await open({ page, site, website }, "/elsewhere");
  await page.goto(`${website.url.replace("localhost", "127.0.0.1")}/elsewhere`);
  await page.getByRole("link").click();
  await site.shows({ views: 1 });
  await page.evaluate(() => {
    history.pushState({ kept: true }, "", "/a");
    history.replaceState({ kept: true }, "", "/a?sort=price");
    history.pushState(null, "", "/old");
    history.replaceState(null, "", "/new");
  });
  await page.goBack();
  expect(await page.evaluate(() => history.state)).toEqual({ kept: true });
  expect(await views()).toEqual(["/", "/a", "/old", "/new", "/a?sort=price"]);
  await site.shows({ visitors: 1, views: 5 });
  expect(await site.top("source")).toEqual({ "127.0.0.1": 1 });
  await site.shows({ count: 1 }, "event=end&source=127.0.0.1");
});

test("a jump to an anchor, and back from it, is no view", async ({ page, site, website }) => {
  const views = await open({ page, site, website }, "/a", `${scriptTag(site)}<a href="#x">Jump</a>`);
  await page.getByRole("link").click();
  await expect(page).toHaveURL(/#x$/);
  await page.goBack();
  expect(await views()).toEqual(["/a"]);
  await site.shows({ views: 1 });
});

test("hash routes are pages", async ({ page, site, website }) => {
  const views = await open({ page, site, website }, "/#/cart?utm_source=mail");
  await page.evaluate(() => history.pushState(null, "", "/"));
  await page.evaluate(() => history.replaceState(null, "", "#/"));
  await page.evaluate(() => (location.hash = "!/pay"));
  expect(await views()).toEqual(["/#/cart?utm_source=mail", "/", "/#!/pay"]);
  await site.shows({ views: 3 });
  expect(await site.top("page")).toEqual({ "/#/cart": 1, "/": 1, "/#/pay": 1 });
  expect(await site.top("source")).toEqual({ mail: 1 });
});

test("a tag that is pasted twice counts once", async ({ page, site, website }) => {
  const views = await open({ page, site, website }, "/", scriptTag(site).repeat(2));
  await page.evaluate(() => history.pushState(null, "", "/a"));
  expect(await views()).toEqual(["/", "/a"]);
});

test("a named event carries its properties, and is no view", async ({ page, site, website }) => {
  await open({ page, site, website }, "/pricing");
  await page.evaluate(() => window.uvcount("signup", { plan: "pro" }));
  await site.shows({ visitors: 1, count: 1 }, "event=signup&props.plan=pro");
  await site.shows({ visitors: 1, count: 1 }, "event=signup&page=/pricing");
  await site.shows({ views: 1 });
});

test("data-visitor gives the ID, and may change", async ({ page, site, website }) => {
  await open({ page, site, website }, "/", scriptTag(site, 'data-visitor="user-7"'));
  await page.evaluate(() => {
    document.querySelector("[data-site]").dataset.visitor = "user-8";
    return window.uvcount("login");
  });
  await site.shows({ visitors: 2 });
  for (const id of ["user-7", "user-8"]) expect(await site.get(`/visitors/${id}`)).toMatchObject({ known: true });
  expect(await stored(page)).toEqual([[], [], ""]);
});

test("data-storage=none stores nothing, and takes pages from the body", async ({ page, site, website }) => {
  await open({ page, site, website }, "/p1", scriptTag(site, 'data-storage="none"'));
  await page.goto(`${website.url}/p2`);
  await site.shows({ visitors: 1, views: 2 });
  expect(await site.top("page")).toEqual({ "/p1": 1, "/p2": 1 });
  expect(await stored(page)).toEqual([[], [], ""]);
});

test("a page that may not use storage still counts, as one visitor", async ({ page, site, website }) => {
  const sandboxed = (_, response) => {
    response.writeHead(200, { "Content-Type": "text/html", "Content-Security-Policy": "sandbox allow-scripts" });
    response.end(scriptTag(site));
  };
  await open({ page, site, website }, "/", sandboxed);
  await expect(page.evaluate(() => localStorage.length)).rejects.toThrow("SecurityError");
  await page.reload();
  await site.shows({ visitors: 1, views: 2 });
});

test("uvcount_ignore leaves out one's own visits", async ({ page, site, website }) => {
  const views = await open({ page, site, website }, "/before");
  await page.evaluate(() => (localStorage.uvcount_ignore = "1"));
  await page.goto(`${website.url}/ignored`);
  await page.evaluate(() => window.uvcount("signup").then(() => localStorage.removeItem("uvcount_ignore")));
  expect(await views()).toEqual(["/before"]);
  expect(await site.top("event")).toEqual({ end: 1 });
});

test("origins are checked, even under a referrer policy that hides the page", async ({ page, site, website }) => {
  await site.configure({ origins: ["localhost"] });
  await open({ page, site, website }, "/", `<meta name="referrer" content="no-referrer">${scriptTag(site)}`);
  await site.shows({ views: 1 });
  const reply = page.waitForResponse((response) => response.request().postData()?.includes("//127.0.0.1"));
  await page.goto(website.url.replace("localhost", "127.0.0.1"));
  expect((await reply).status()).toBe(200);
  await site.shows({ views: 1 });
});

test("a URL longer than a beacon may be still counts", async ({ page, site, website }) => {
  await open({ page, site, website }, `/long#${"x".repeat(100_000)}`);
  await site.shows({ views: 1 }, "page=/long");
});

test("nothing is thrown into the page", async ({ page, ownService, website }) => {
  const site = await ownService.addSite();
  await open({ page, site, website }, "/", `${scriptTag(site)}<b data-uvcount>?</b>`);
  const sendCircle = () => {
    const props = {};
    props.self = props;
    return window.uvcount("circle", props);
  };
  await expect(page.evaluate(sendCircle)).resolves.toBeUndefined();
  await ownService.uvcount.stop();
  await page.evaluate(() => history.pushState(null, "", "/away"));
  await expect(page.evaluate(() => window.uvcount("away"))).resolves.toBeUndefined();
});

const COUNTS = ["visitors", "views", "page-visitors", "page-views"]
  .map((kind) => `<b data-uvcount="${kind}">?</b>`)
  .join("");

test("marked elements get the public counts, this visit included", async ({ page, site, website }) => {
  await site.configure({ public_counter: true });
  await site.send([
    ...Array(1200).fill({ visitor: "a", url: "/" }),
    ...Array(4).fill({ visitor: "b", url: "/新 post" }),
  ]);
  await open({ page, site, website }, "/新 post/?from=feed", scriptTag(site) + COUNTS);
  await expect(page.locator("b")).toHaveText(["3", "1,205", "2", "5"]);
  await page.evaluate(() => history.pushState(null, "", "/#/other"));
  await expect(page.locator("[data-uvcount^=page]")).toHaveText(["1", "1"]);
});

test("marked elements keep their text while the counter is closed", async ({ page, site, website }) => {
  const refusal = page.waitForResponse(/counter$/);
  const views = await open({ page, site, website }, "/", scriptTag(site) + COUNTS);
  expect((await refusal).ok()).toBe(false);
  await views();
  await expect(page.locator("b")).toHaveText(["?", "?", "?", "?"]);
});

test("sendBeacon and the pixel count from another origin", async ({ page, site, website }) => {
  const beacon = `${site.service.url}/v1/sites/${site.id}/beacon`;
  website.pages["/"] = `<img src="${beacon}?url=/pixel">`;
  await page.goto(website.url);
  await page.evaluate((url) => {
    navigator.sendBeacon(url, '{"url": "/string"}');
    navigator.sendBeacon(url, new Blob(['{"url": "/blob"}'], { type: "application/json" }));
  }, beacon);
  await expect.poll(() => site.top("page")).toEqual({ "/pixel": 1, "/string": 1, "/blob": 1 });
  expect(await page.locator("img").evaluate((image) => image.naturalWidth)).toBe(1);
});

test.describe("a browser that says it is headless", () => {
  test.use({ userAgent: "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 HeadlessChrome/140.0.0.0 Safari/537.36" });

  test("is left out, though it has an ID", async ({ page, site, website }) => {
    const views = await open({ page, site, website }, "/");
    expect(await views()).toEqual(["/"]);
    await site.shows({ visitors: 0 });
  });
});
