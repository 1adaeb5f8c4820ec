// The chart's card: which steps it shows, and its heading.

import { ask } from "./api.js";
import { asPeriod, elapsed, lastSteps, length } from "./calendar.js";
import { drawChart } from "./chart.js";
import { csvButton } from "./csv.js";
import { html } from "./dom.js";
import { isFiltered } from "./filters.js";
import { range } from "./format.js";
import { chartedMetric } from "./metrics.js";

/**
 * @param {Scope} scope
 * @returns {{days: Days, step: Step}}
 */
function plan(scope) {
  const days = elapsed(scope.days, scope.today);
  const count = length(days);
  if (count > 1) return { days, step: count <= 92 ? "day" : count <= 400 ? "week" : "month" };
  const isKeptByHour = !isFiltered(scope) && ["visitors", "views"].includes(chartedMetric(scope).name);
  return isKeptByHour ? { days, step: "hour" } : { days: lastSteps(7, "day", days.to), step: "day" };
}

/** @param {Scope} scope */
function query(scope) {
  const { days, step } = plan(scope);
  return { period: asPeriod(days), step, ...scope.filters };
}

/**
 * @param {Scope} scope
 * @returns {Promise<Figures[]>}
 */
export async function loadSeries(scope) {
  return (await ask(scope.site, "series", query(scope))).points;
}

/**
 * @param {Scope} scope
 * @param {Figures[]} points
 */
export function drawSeries(scope, points) {
  const { days, step } = plan(scope);
  const metric = chartedMetric(scope);
  const isUnderWay = days.to === scope.today;
  // A visit shows that its hour has begun, even if this computer's clock is behind.
  const hasBegun = (/** @type {Figures} */ hour) => hour.visitors || Date.parse(hour.from) <= Date.now();
  const begun = step === "hour" && isUnderWay ? points.map(hasBegun).map(Boolean).lastIndexOf(true) + 1 : points.length;
  const title = `${metric.label} by ${step}`;
  return [
    html(
      "header",
      {},
      html("h2", {}, title),
      html("span", { class: "note" }, range(days)),
      csvButton(scope.site, "series", query(scope), step),
    ),
    drawChart({
      title,
      points,
      step,
      metric,
      begun: Math.max(begun, 1),
      isUnderWay,
      standardError: scope.standardError,
    }),
  ];
}
