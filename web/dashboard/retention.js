// The grid of how many of each step's new visitors came back in the steps after it.

import { ask, restAfter } from "./api.js";
import { asPeriod, elapsed, lastSteps, length } from "./calendar.js";
import { csvButton } from "./csv.js";
import { html, note } from "./dom.js";
import { isFiltered } from "./filters.js";
import { figure, percent, range, stepName } from "./format.js";

const MOST_STEPS = 12;

/** @typedef {{cohorts: Cohort[], partial: boolean}} Retention */

/** @type {{key: string, reply: Promise<Retention>, staleAt: number, canceller: AbortController} | undefined} */
let latest;

/**
 * A period shorter than a week would make no grid, and gets the week that ends with it.
 * @param {Scope} scope
 * @returns {{period: string, step: Step}}
 */
function query(scope) {
  const days = elapsed(scope.days, scope.today);
  const count = length(days);
  if (count < 7) return { period: asPeriod(lastSteps(7, "day", days.to)), step: "day" };
  const step = count <= 14 ? "day" : count <= 92 ? "week" : "month";
  const recent = lastSteps(MOST_STEPS, step, days.to);
  return { period: asPeriod(recent.from > days.from ? recent : days), step };
}

/**
 * The service reads every remembered visitor for this, so one question is out at a time, and its reply is used again.
 * @param {Scope} scope
 * @param {() => void} onNewQuestion Called if the last reply was about something else.
 */
export function loadRetention(scope, onNewQuestion) {
  const [key, began] = [JSON.stringify([scope.site, query(scope)]), performance.now()];
  if (latest?.key === key && began < latest.staleAt) return latest.reply;
  if (latest?.key !== key) onNewQuestion();
  latest?.canceller.abort();
  const canceller = new AbortController();
  const question = {
    key,
    reply: ask(scope.site, "retention", query(scope), canceller.signal),
    staleAt: Infinity,
    canceller,
  };
  question.reply.then(
    () => (question.staleAt = performance.now() + restAfter(began)),
    () => (question.staleAt = 0),
  );
  latest = question;
  return latest.reply;
}

/**
 * @param {Scope} scope
 * @param {Retention} retention
 */
export function drawRetention(scope, { cohorts, partial }) {
  const { step } = query(scope);
  const hasVisitors = cohorts.some((cohort) => cohort.size > 0);
  const subject = isFiltered(scope) ? "New visitors who came back, not filtered" : "New visitors who came back";
  return [
    html(
      "header",
      {},
      html("h2", {}, "Retention"),
      html("span", { class: "note" }, subject),
      hasVisitors && csvButton(scope.site, "retention", query(scope), step),
    ),
    hasVisitors ? grid(cohorts, step) : html("p", { class: "empty" }, "No new visitors in this period."),
    partial && note("Earlier visits are no longer remembered, and are left out."),
  ];
}

/**
 * @param {Cohort[]} cohorts
 * @param {Step} step
 */
function grid(cohorts, step) {
  const later = cohorts[0].active.slice(1).map((_, index) => `${step} ${index + 1}`);
  const strongest = Math.max(
    ...cohorts.flatMap(({ size, active }) => active.slice(1).map((count) => count / size || 0)),
  );
  /** @param {Cohort} cohort */
  const line = (cohort) => {
    /** @param {number} count */
    const cell = (count) => {
      if (!cohort.size) return html("td", {}, "–");
      const share = count / cohort.size;
      const title = `${figure(count)} of ${figure(cohort.size)}`;
      return html("td", { class: "share", title, "--strength": share / strongest || 0 }, percent(share));
    };
    const name = html("th", { scope: "row", title: range(cohort) }, stepName(cohort.from, step));
    return html("tr", {}, name, html("td", {}, figure(cohort.size)), ...cohort.active.slice(1).map(cell));
  };
  const columns = ["First visit", "New", ...later].map((text) => html("th", { scope: "col" }, text));
  return html(
    "div",
    { class: "scroller", tabindex: 0, role: "group", "aria-label": "Retention grid", "data-key": "grid" },
    html(
      "table",
      { class: "cohorts" },
      html("thead", {}, html("tr", {}, ...columns)),
      html("tbody", {}, ...cohorts.map(line)),
    ),
  );
}
