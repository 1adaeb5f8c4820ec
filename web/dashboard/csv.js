// Saves a list as a CSV file. A plain link would not carry the token.

import { askForText } from "./api.js";
import { button, html } from "./dom.js";
import { showOutage } from "./outage.js";

/**
 * @param {string} site
 * @param {string} route
 * @param {Query} query
 * @param {string} subject Tells this list from the others of its route.
 */
export function csvButton(site, route, query, subject) {
  const save = async () => {
    const text = await askForText(site, route, { ...query, format: "csv" });
    // Without the byte order mark, Excel reads the file in the computer's own encoding.
    const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
    html("a", { href, download: `${site}-${route}-${subject}-${query.period}.csv` }).click();
    URL.revokeObjectURL(href);
  };
  return button("CSV", () => save().catch(showOutage), { class: "quiet", title: "Download as CSV" });
}
