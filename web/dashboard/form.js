// Forms and the dialogs that hold them.

import { ApiError } from "./api.js";
import { button, html } from "./dom.js";

/**
 * @param {string} label
 * @param {import("./dom.js").Attributes} attributes The input's.
 * @param {string} [help]
 */
export function field(label, attributes, help) {
  const input = html("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });
  return html("label", { class: "field" }, html("span", {}, label), input, help && html("small", {}, help));
}

/**
 * A form that shows why the service refused it.
 * @param {string} action The label of its button.
 * @param {(values: Query) => unknown} submit
 * @param {import("./dom.js").Child[]} children
 */
export function form(action, submit, ...children) {
  const problem = html("p", { class: "problem", role: "alert" });
  /** @param {SubmitEvent} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    try {
      await submit(/** @type {Query} */ (Object.fromEntries(new FormData(element))));
      element.closest("dialog")?.close();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      problem.textContent = error.message;
    }
  };
  const element = html("form", { onsubmit }, ...children, problem, html("button", { class: "primary" }, action));
  return element;
}

/**
 * @param {string} title
 * @param {import("./dom.js").Child[]} children
 */
export function openDialog(title, ...children) {
  const close = button("Close", () => dialog.close(), { class: "quiet" });
  const heading = html("header", {}, html("h2", {}, title), close);
  /** @type {HTMLDialogElement} */
  const dialog = html("dialog", { "aria-label": title, onclose: () => dialog.remove() }, heading, ...children);
  document.body.append(dialog);
  dialog.showModal();
}
