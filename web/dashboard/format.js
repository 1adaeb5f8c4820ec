// Numbers and dates as text.

const LOCALE = "en";
const WHOLE = new Intl.NumberFormat(LOCALE, { maximumFractionDigits: 2 });
const COMPACT = new Intl.NumberFormat(LOCALE, { notation: "compact", maximumFractionDigits: 2 });
const PERCENT = new Intl.NumberFormat(LOCALE, { style: "percent" });
const SMALL_PERCENT = new Intl.NumberFormat(LOCALE, { style: "percent", maximumSignificantDigits: 2 });

/** @param {Intl.DateTimeFormatOptions} parts */
const dates = (parts) => new Intl.DateTimeFormat(LOCALE, { timeZone: "UTC", ...parts });
const DAY = dates({ month: "short", day: "numeric" });
const DATE = dates({ year: "numeric", month: "short", day: "numeric" });
const MONTH = dates({ year: "numeric", month: "short" });

/**
 * @param {number | null | undefined} value
 * @param {boolean} isExact
 */
export function figure(value, isExact = true) {
  return typeof value === "number" ? (isExact ? "" : "≈") + WHOLE.format(value) : "–";
}

/** @param {number} value */
export function compact(value) {
  return COMPACT.format(value);
}

/** @param {number} share */
export function percent(share) {
  return (share < 0.01 ? SMALL_PERCENT : PERCENT).format(share);
}

/** @param {number} standardError */
export function margin(standardError) {
  return `±${SMALL_PERCENT.format(standardError)}`;
}

/** @param {Days} days */
export function range({ from, to }) {
  return DATE.formatRange(new Date(from), new Date(to));
}

/**
 * A step's short name. An hour comes in the site's zone, and is shown as it is written.
 * @param {string} from
 * @param {Step} step
 */
export function stepName(from, step) {
  return step === "hour" ? from.slice(11, 16) : (step === "month" ? MONTH : DAY).format(new Date(from));
}
