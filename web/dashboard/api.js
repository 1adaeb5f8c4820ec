// Calls the service. Paths are relative to the page, which may be behind a prefix.

import { token } from "./session.js";

const PATIENCE_MS = 30_000;

export class ApiError extends Error {
  /**
   * @param {number} status 0 if uvcount itself gave no answer.
   * @param {string} code
   * @param {string} detail
   */
  constructor(status, code, detail) {
    super(detail.charAt(0).toUpperCase() + detail.slice(1) + ".");
    this.status = status;
    this.code = code;
  }
}

/**
 * Whether the question was at fault, so that asking it again will not help.
 * @param {unknown} error
 * @returns {error is ApiError}
 */
export function isRefusal(error) {
  return error instanceof ApiError && error.status >= 400 && error.status < 500 && error.status !== 401;
}

/**
 * @param {string} path
 * @param {RequestInit} options
 * @returns {Promise<string>} The reply's body.
 */
async function request(path, options = {}) {
  if (!/^[!-~]+$/.test(token())) throw new ApiError(401, "unauthorized", "this is not a token");
  let problem;
  try {
    const headers = { Authorization: `Bearer ${token()}` };
    const reply = await fetch(path, {
      ...options,
      headers,
      signal: options.signal ?? AbortSignal.timeout(PATIENCE_MS),
    });
    const body = await reply.text();
    if (reply.ok) return body;
    const { error, detail } = JSON.parse(body);
    problem = new ApiError(reply.status, error, detail);
  } catch {
    // A proxy's error page ends here too.
    problem = new ApiError(0, "unreachable", "uvcount does not answer");
  }
  throw problem;
}

/**
 * @param {string} site
 * @param {string} route
 * @param {Query} query
 * @param {AbortSignal} [signal] Takes the place of the time limit.
 */
export function askForText(site, route, query, signal) {
  return request(`v1/sites/${site}/${route}?${new URLSearchParams(query)}`, { signal });
}

/**
 * @param {string} site
 * @param {string} route
 * @param {Query} query
 * @param {AbortSignal} [signal]
 */
export async function ask(site, route, query = {}, signal) {
  return JSON.parse(await askForText(site, route, query, signal));
}

/**
 * How long to wait before asking again, so that an open tab does not keep the service busy with a slow question.
 * @param {number} began When it was asked, by `performance.now()`.
 */
export function restAfter(began) {
  return 30 * (performance.now() - began);
}

/** @returns {Promise<Site[]>} */
export async function listSites() {
  return JSON.parse(await request("v1/sites")).sites;
}

/** Only the admin token gets as far as learning whether a site exists. */
export async function isAdmin() {
  try {
    await request("v1/sites/default");
    return true;
  } catch (error) {
    if (!isRefusal(error)) throw error;
    return error.status === 404;
  }
}

/**
 * @param {object} settings
 * @returns {Promise<Site>}
 */
export async function createSite(settings) {
  return JSON.parse(await request("v1/sites", { method: "POST", body: JSON.stringify(settings) }));
}

/**
 * @param {string} site
 * @param {object} changes
 */
export async function changeSite(site, changes) {
  await request(`v1/sites/${site}`, { method: "PATCH", body: JSON.stringify(changes) });
}
