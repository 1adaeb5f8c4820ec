// The period picker.

import { asPeriod } from "./calendar.js";
import { button, html } from "./dom.js";
import { field, form, openDialog } from "./form.js";
import { range } from "./format.js";
import { go } from "./view.js";

const PRESETS = new Map([
  ["today", "Today"],
  ["yesterday", "Yesterday"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
  ["90d", "Last 90 days"],
  ["365d", "Last 365 days"],
  ["week", "This week"],
  ["month", "This month"],
  ["all", "All time"],
]);

/**
 * @param {string} period
 * @param {Days} [days] Absent if the period could not be read.
 */
export function periodPicker(period, days) {
  const choices = PRESETS.has(period) ? [...PRESETS] : [...PRESETS, [period, days ? range(days) : period]];
  /** @type {HTMLSelectElement} */
  const select = html(
    "select",
    { "aria-label": "Period", "data-key": "period", onchange: () => go({ period: select.value }) },
    ...choices.map(([value, label]) => html("option", { value, selected: value === period }, label)),
  );
  const dates = button("Dates", () => openDates(days));
  return html("div", { class: "group" }, select, dates);
}

/** @param {Days} [days] */
function openDates(days) {
  /** @param {Query} values */
  const show = (values) => {
    const [from, to] = [values.from, values.to].sort();
    go({ period: asPeriod({ from, to }) });
  };
  const date = { type: "date", required: true };
  const from = field("From", { ...date, name: "from", value: days?.from, autofocus: true });
  openDialog("Choose dates", form("Show", show, from, field("To", { ...date, name: "to", value: days?.to })));
}
