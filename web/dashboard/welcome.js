// What a site shows until its first visit.

import { html, note } from "./dom.js";
import { curlCommand, scriptTag } from "./snippet.js";

/** @param {Site} site */
export function drawWelcome(site) {
  const byTag = [
    html("p", {}, "Paste this into the head of every page. Pages on localhost count too."),
    scriptTag(site),
  ];
  return html(
    "section",
    { class: "card notice" },
    html("h2", {}, html("i", { class: "dot live" }), `Waiting for the first visit to ${site.id}`),
    ...(site.beacon ? byTag : []),
    html("p", {}, site.beacon ? "Or send a visit from a terminal." : "This site takes events only from servers."),
    curlCommand(site),
    note(`Days are counted in the time zone ${site.timezone}, which can be changed until the first visit.`),
  );
}
