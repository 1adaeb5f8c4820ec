// What is being looked at. The address bar holds all of it, so any view can be bookmarked or passed on.

import { html } from "./dom.js";

const DEFAULTS = { site: "", period: "today", metric: "visitors" };
const DIMENSION = /^(page|source|channel|campaign|group|event|props\..+)$/;

/** @returns {View} */
export function currentView() {
  const query = new URLSearchParams(location.search);
  return {
    site: query.get("site")?.toLowerCase() || DEFAULTS.site,
    period: query.get("period") || DEFAULTS.period,
    metric: query.get("metric") || DEFAULTS.metric,
    filters: Object.fromEntries([...query].filter(([name]) => DIMENSION.test(name))),
  };
}

/** @param {Partial<View>} changes */
export function addressOf(changes) {
  const { filters, ...rest } = { ...currentView(), ...changes };
  const chosen = Object.entries(rest).filter(([name, value]) => value !== Reflect.get(DEFAULTS, name));
  return `?${new URLSearchParams([...chosen, ...Object.entries(filters)])}`;
}

/** @param {Partial<View>} changes */
export function go(changes) {
  history.pushState(null, "", addressOf(changes));
  redraw();
}

/** Has the page read everything again, as it does after Back. */
export function redraw() {
  dispatchEvent(new PopStateEvent("popstate"));
}

/**
 * A link to another view, which a plain click follows without loading the page again.
 * @param {Partial<View>} changes
 * @param {import("./dom.js").Attributes} attributes
 * @param {import("./dom.js").Child[]} children
 */
export function link(changes, attributes, ...children) {
  /** @param {MouseEvent} event */
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  };
  return html("a", { href: addressOf(changes), onclick, ...attributes }, ...children);
}
