// The bar at the top: the site, the period, the filters, and what the token may do.

import { button, html, update } from "./dom.js";
import { without } from "./filters.js";
import { periodPicker } from "./period.js";
import { openNewSite, openSettings } from "./settings.js";
import { signOut } from "./signin.js";
import { go, link } from "./view.js";

const toolbar = /** @type {HTMLElement} */ (document.getElementById("toolbar"));

/** @typedef {{sites: Site[], isAdmin: boolean}} Account */

function brand() {
  return html("h1", {}, html("img", { src: "assets/icon.svg", alt: "" }), "uvcount");
}

export function drawEmptyToolbar() {
  update(toolbar, null, () => [html("div", { class: "bar" }, brand())]);
}

/**
 * @param {Account} account
 * @param {View} view
 * @param {Days} [days]
 */
export function drawToolbar({ sites, isAdmin }, view, days) {
  const site = sites.find(({ id }) => id === view.site);
  update(toolbar, [sites, isAdmin, view, days], () => [
    html(
      "div",
      { class: "bar" },
      brand(),
      isAdmin ? button("Add site", openNewSite, { class: "quiet" }) : html("span", { class: "note" }, "View only"),
      isAdmin && site && button("Settings", () => openSettings(site), { class: "quiet" }),
      button("Sign out", signOut, { class: "quiet" }),
    ),
    sites.length > 0 &&
      html(
        "div",
        { class: "bar pickers" },
        sitePicker(sites, site),
        html("div", { class: "chips" }, ...chips(view.filters)),
        periodPicker(view.period, days),
      ),
  ]);
}

/**
 * @param {Site[]} sites
 * @param {Site} [chosen]
 */
function sitePicker(sites, chosen) {
  /** @type {HTMLSelectElement} */
  const select = html(
    "select",
    {
      class: "site",
      "aria-label": "Site",
      "data-key": "site",
      onchange: () => go({ site: select.value, filters: {} }),
    },
    !chosen && html("option", { selected: true, disabled: true }, "Choose a site"),
    ...sites.map((site) => html("option", { selected: site === chosen }, site.id)),
  );
  return select;
}

/** @param {Query} filters */
function chips(filters) {
  return Object.entries(filters).map(([name, value]) =>
    link(
      { filters: without(filters, name) },
      { class: "chip", "aria-label": `Remove the filter ${name} is ${value}`, "data-key": `chip ${name}` },
      html("span", {}, `${name} is `, html("b", {}, value)),
      "×",
    ),
  );
}
