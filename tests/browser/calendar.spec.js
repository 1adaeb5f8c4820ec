import { expect, test } from "@playwright/test";
import { asPeriod, previous } from "../../web/dashboard/calendar.js";

test("a period is set against the one before it", () => {
  for (const [from, to, before] of [
    ["2027-03-30", "2027-03-30", "2027-03-29"],
    ["2027-03-24", "2027-03-30", "2027-03-17..2027-03-23"],
    ["2027-02-01", "2027-02-28", "2027-01-01..2027-01-31"],
    ["2026-10-01", "2026-12-31", "2026-07-01..2026-09-30"],
    ["2025-01-01", "2025-12-31", "2024-01-01..2024-12-31"],
    // Under way: as many days as have gone by, within the period before.
    ["2027-03-29", "2027-04-04", "2027-03-22..2027-03-23"],
    ["2027-03-01", "2027-03-31", "2027-02-01..2027-02-28"],
    ["2027-01-01", "2027-12-31", "2026-01-01..2026-03-30"],
  ]) {
    expect(asPeriod(previous({ from, to }, "2027-03-30"))).toBe(before);
  }
});
