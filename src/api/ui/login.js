// The login form, and logging out. `session.rs` describes the steps.

import { describe, isRefusal, logIn, stopPolling } from "./api.js";
import { byId, setText } from "./dom.js";

const form = /** @type {HTMLFormElement} */ (byId("login"));

/** @param {string} message */
function say(message) {
  setText(byId("login-message"), message);
  byId("login-message").hidden = !message;
}

/** Takes all that the last user saw off the screen. @param {string} message */
export function askForLogin(message) {
  stopPolling();
  document.body.classList.add("logged-out");
  document.title = "Log in · faas-federated";
  form.hidden = false;
  say(message);
  byId("login-user").focus();
}

/** Has the federator keep a session, or with "" forget it. The page is then loaded anew. @param {string} session */
function keep(session) {
  byId("kept-session").setAttribute("value", session);
  byId("kept-protocol").setAttribute("value", location.protocol);
  /** @type {HTMLFormElement} */ (byId("keep-session")).submit();
}

/** @param {unknown} error */
function whyRefused(error) {
  if (isRefusal(error, 401)) return "The user or the password is wrong.";
  if (isRefusal(error, 403)) return "This user may only call functions. The page needs a viewer.";
  return describe(error);
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  say("");
  const fields = new FormData(form);
  try {
    keep(await logIn(String(fields.get("user")).trim(), String(fields.get("password"))));
  } catch (error) {
    say(whyRefused(error));
  }
});

byId("log-out").addEventListener("click", () => {
  askForLogin("");
  keep("");
});

// If this page is the answer to `keep`, the history must not submit its session again.
history.replaceState(null, "");
