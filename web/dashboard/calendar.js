// Arithmetic on a site's days. They are dates without a zone, so it is done in UTC, where every day is as long.

const DAY_MS = 86_400_000;

/**
 * @param {string} day
 * @param {number} count
 */
export function addDays(day, count) {
  return new Date(Date.parse(day) + count * DAY_MS).toISOString().slice(0, 10);
}

/**
 * The first day of the month that is `count` months after this day's.
 * @param {string} day
 * @param {number} count
 */
function monthStart(day, count) {
  const date = new Date(day);
  date.setUTCMonth(date.getUTCMonth() + count, 1);
  return date.toISOString().slice(0, 10);
}

/** @param {Days} days */
export function length({ from, to }) {
  return (Date.parse(to) - Date.parse(from)) / DAY_MS + 1;
}

/** @param {Days} days */
export function asPeriod({ from, to }) {
  return from === to ? from : `${from}..${to}`;
}

/**
 * The days without those that are still to come, unless all are.
 * @param {Days} days
 * @param {string} today
 * @returns {Days}
 */
export function elapsed({ from, to }, today) {
  return { from, to: from <= today && today < to ? today : to };
}

/**
 * The period just before. Whole months go back by months, and a period that is under way is set against as many days.
 * @param {Days} days
 * @param {string} today
 * @returns {Days}
 */
export function previous(days, today) {
  const areMonths = days.from.endsWith("-01") && addDays(days.to, 1).endsWith("-01");
  const months = Math.round(length(days) / 30.44);
  const from = areMonths ? monthStart(days.from, -months) : addDays(days.from, -length(days));
  const whole = { from, to: addDays(days.from, -1) };
  const soFar = elapsed(days, today);
  return soFar.to === days.to ? whole : elapsed(whole, addDays(from, length(soFar) - 1));
}

/**
 * The last `count` steps up to a day, the first of them whole.
 * @param {number} count
 * @param {Step} step
 * @param {string} to
 * @returns {Days}
 */
export function lastSteps(count, step, to) {
  if (step === "month") return { from: monthStart(to, 1 - count), to };
  const sinceMonday = (new Date(to).getUTCDay() + 6) % 7;
  return { from: addDays(to, step === "week" ? 7 * (1 - count) - sinceMonday : 1 - count), to };
}
