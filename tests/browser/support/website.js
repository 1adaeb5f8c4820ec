// A web server on another origin than uvcount's: the tracked site, or a proxy in front.

import { once } from "node:events";
import { createServer } from "node:http";

export class Website {
  /** HTML or a handler, by path; `*` serves every other path. */
  pages = {};
  /** What pages have passed to `report`. */
  reports = [];

  #server = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url, this.url);
    if (pathname === "/report") {
      this.reports.push(searchParams.get("text"));
      return response.end();
    }
    const page = this.pages[pathname] ?? this.pages["*"] ?? "";
    if (typeof page === "function") return page(request, response);
    response.setHeader("Content-Type", "text/html; charset=utf-8");
    response.end(`<!doctype html><script>const report = (text) => fetch("/report?text=" + text)</script>${page}`);
  });

  async start() {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    this.url = `http://localhost:${this.#server.address().port}`;
  }

  stop() {
    this.#server.close();
    this.#server.closeAllConnections();
  }
}
