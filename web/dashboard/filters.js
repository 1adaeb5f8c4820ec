// Which filters go together: one dimension, and with it an event.

/**
 * The filters that can narrow a dimension's list, and so can stay when one of its values is chosen.
 * @param {Query} filters
 * @param {string} dimension
 * @returns {Query}
 */
export function compatible(filters, dimension) {
  const fits = (/** @type {string} */ name) => name !== dimension && [name, dimension].includes("event");
  return Object.fromEntries(Object.entries(filters).filter(([name]) => fits(name)));
}

/**
 * @param {Query} filters
 * @param {string} dimension
 * @returns {Query}
 */
export function without(filters, dimension) {
  return Object.fromEntries(Object.entries(filters).filter(([name]) => name !== dimension));
}

/** @param {View} view */
export function isFiltered(view) {
  return Object.keys(view.filters).length > 0;
}
