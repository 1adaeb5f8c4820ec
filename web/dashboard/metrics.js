// The figures that a report can show, for a whole period or for one step of it.

import { isFiltered } from "./filters.js";

/**
 * @typedef {object} Metric
 * @property {string} name
 * @property {string} label
 * @property {(figures: Figures) => number | null} of
 * @property {boolean} [canBeEstimate]
 */

/** @type {Metric} */
const VISITORS = { name: "visitors", label: "Visitors", of: (figures) => figures.visitors, canBeEstimate: true };
/** @type {Metric} */
const NEW = { name: "new", label: "New", of: (figures) => figures.new };
/** @type {Metric} */
const RETURNING = {
  name: "returning",
  label: "Returning",
  of: (figures) => (figures.visitors === null || figures.new === null ? null : figures.visitors - figures.new),
};
/** @type {Metric} */
const VIEWS = { name: "views", label: "Views", of: (figures) => figures.views };
/** @type {Metric} */
const EVENTS = { name: "views", label: "Events", of: (figures) => figures.count ?? null };

/** @param {View} view */
export function metricsOf(view) {
  return [VISITORS, NEW, RETURNING, "event" in view.filters ? EVENTS : VIEWS];
}

/**
 * Nobody is known to be new or returning within a filter.
 * @param {View} view
 * @param {Metric} metric
 */
export function isAvailable(view, metric) {
  return !(isFiltered(view) && [NEW, RETURNING].includes(metric));
}

/** @param {View} view */
export function chartedMetric(view) {
  return metricsOf(view).find((metric) => metric.name === view.metric && isAvailable(view, metric)) ?? VISITORS;
}

/**
 * @param {Metric} metric
 * @param {Figures} figures
 */
export function isExact(metric, figures) {
  return figures.exact || !metric.canBeEstimate;
}
