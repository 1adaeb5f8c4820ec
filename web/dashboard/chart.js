// A line chart whose values the pointer or the arrow keys read out. Positions are percentages, so it fits any width.

import { fill, html, svg } from "./dom.js";
import { compact, figure, margin, range, stepName } from "./format.js";
import { isExact } from "./metrics.js";

const MOST_LABELS = 8;

/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {Figures[]} points
 * @property {Step} step
 * @property {import("./metrics.js").Metric} metric
 * @property {number} begun How many of the points are not in the future.
 * @property {boolean} isUnderWay Whether the last of those is still growing.
 * @property {number} standardError
 */

/** @param {Chart} chart */
export function drawChart(chart) {
  const { points, step, metric, begun } = chart;
  const values = points.slice(0, begun).map(metric.of);
  const ticks = scale(Math.max(...values.map(Number)));
  /** @param {number} index */
  const x = (index) => (points.length > 1 ? (100 * index) / (points.length - 1) : 50);
  /** @param {number} value */
  const y = (value) => 100 - (100 * value) / ticks[ticks.length - 1];
  const places = values.map((value, index) => (value === null ? null : { x: x(index), y: y(value) }));

  const stride = Math.ceil(points.length / MOST_LABELS);
  const labels = points.flatMap(({ from }, index) =>
    index % stride ? [] : html("span", { "--x": x(index) }, stepName(from, step)),
  );
  const readout = html("div", { class: "readout", role: "status" });
  let chosen = begun - 1;
  /** @param {number} index */
  const choose = (index) => {
    chosen = Math.max(0, Math.min(begun - 1, index));
    const place = places[chosen] ?? { x: x(chosen), y: 100 };
    const side = place.x > 50 ? "tip left" : "tip";
    const tip = html("div", { class: side }, ...describe(chart, chosen));
    fill(readout, html("div", { class: "cursor", "--x": place.x, "--y": place.y }, tip));
  };
  /** @param {PointerEvent} event */
  const point = (event) => {
    const { left, width } = plot.getBoundingClientRect();
    choose(Math.round(((event.clientX - left) / width) * (points.length - 1)));
  };
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    const target = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, Home: 0, End: begun }[event.key];
    if (target === undefined || event.altKey) return;
    event.preventDefault();
    choose(target);
  };
  const plot = html(
    "div",
    {
      class: "plot",
      role: "group",
      "aria-label": `${chart.title}. The arrow keys read out its values.`,
      "data-key": "plot",
      tabindex: 0,
      onpointermove: point,
      onpointerdown: point,
      onpointerleave: (/** @type {PointerEvent} */ event) => event.pointerType === "mouse" && fill(readout),
      onfocus: () => choose(chosen),
      onblur: () => fill(readout),
      onkeydown,
    },
    ...ticks.map((tick) => html("div", { class: "tick", "--y": y(tick) }, html("span", {}, compact(tick)))),
    lines(places, chart.isUnderWay),
    html("div", { class: "axis" }, ...labels),
    readout,
  );
  return plot;
}

/**
 * Round values from 0 to at least `most`.
 * @param {number} most
 */
function scale(most) {
  const rough = Math.max(1, most / 5);
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  return Array.from({ length: Math.max(1, Math.ceil(most / gap)) + 1 }, (_, index) => index * gap);
}

/**
 * An unknown value leaves a gap, and the way to one that is still growing is dashed.
 * @param {({x: number, y: number} | null)[]} places
 * @param {boolean} isUnderWay
 */
function lines(places, isUnderWay) {
  const paths = { area: "", line: "", dashed: "" };
  places.forEach((to, index) => {
    if (!to) return;
    const from = places[index - 1] ?? to;
    const segment = `M${from.x},${from.y}L${to.x},${to.y}`;
    paths[isUnderWay && index === places.length - 1 ? "dashed" : "line"] += segment;
    paths.area += `${segment}V100H${from.x}Z`;
  });
  const shapes = Object.entries(paths).map(([name, d]) => svg("path", { class: name, d }));
  return svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, ...shapes);
}

/**
 * @param {Chart} chart
 * @param {number} index
 */
function describe({ points, step, metric, begun, isUnderWay, standardError }, index) {
  const point = points[index];
  const value = metric.of(point);
  const isEstimate = value !== null && !isExact(metric, point);
  const when = step === "hour" ? `${stepName(point.from, step)} – ${stepName(point.to, step)}` : range(point);
  return [
    html("small", {}, when, isUnderWay && index === begun - 1 && ", so far", point.partial && ", partly expired"),
    html("strong", {}, figure(value, !isEstimate)),
    ` ${metric.label.toLowerCase()}`,
    isEstimate && ` ${margin(standardError)}`,
  ];
}
