// The login form, and logging out. `session.rs` describes the steps.

import { forgetAll } from "./address.js";
import { describe, isReachable, isRefusal, logIn, stopPolling } from "./api.js";
import { byId, setText } from "./dom.js";

const RETRY_MS = 1000;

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

/** Only the federator can clear the session's cookie, so this waits out an outage. */
async function logOut() {
  forgetAll();
  askForLogin("");
  while (!(await isReachable())) {
    say("You are not logged out yet, since the federator is unreachable. Keep this tab open.");
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
  keep("");
}

byId("log-out").addEventListener("click", logOut);

// If this page is the answer to `keep`, the history must not submit its session again.
history.replaceState(null, "");
