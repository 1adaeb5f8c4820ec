// The banner that says why the figures are not fresh.

import { ApiError } from "./api.js";
import { html, update } from "./dom.js";

const banner = /** @type {HTMLElement} */ (document.getElementById("outage"));

/** @type {Record<string, string>} */
const MESSAGES = {
  unreachable: "uvcount does not answer. Trying again…",
  redis_unavailable: "uvcount is running, but Redis is not available. Trying again…",
};

/** @param {unknown} error */
export function showOutage(error) {
  if (!(error instanceof ApiError)) throw error;
  const message = MESSAGES[error.code] ?? error.message;
  update(banner, message, () => [html("p", {}, message)]);
}

export function clearOutage() {
  update(banner, null, () => []);
}
