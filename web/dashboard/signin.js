// Signing in and out.

import { html } from "./dom.js";
import { field, form } from "./form.js";
import { setToken } from "./session.js";
import { redraw } from "./view.js";

/** @param {boolean} wasRefused */
export function drawSignIn(wasRefused) {
  /** @param {Query} values */
  const signIn = ({ token }) => {
    setToken(token.trim());
    redraw();
  };
  const input = { name: "token", type: "password", autocomplete: "current-password", required: true, autofocus: true };
  return html(
    "section",
    { class: "card notice narrow" },
    html("h2", {}, "Sign in"),
    html("p", {}, "The command ", html("code", {}, "uvcount token"), " prints the admin token."),
    form(
      "Sign in",
      signIn,
      field("Token", { ...input, "data-key": "token" }),
      wasRefused && html("p", { class: "problem", role: "alert" }, "This token is unknown or revoked."),
    ),
  );
}

export function signOut() {
  setToken("");
  redraw();
}
