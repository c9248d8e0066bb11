// The login form, and logging out. The session is a cookie that scripts cannot read.

import { ask, describe, isRefusal, stopPolling } from "./api.js";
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

/** @param {string} text */
const base64 = (text) => btoa(String.fromCharCode(...new TextEncoder().encode(text)));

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
  const login = base64(`${String(fields.get("user")).trim()}:${fields.get("password")}`);
  try {
    await ask("session", { method: "POST", headers: { Authorization: `Basic ${login}` } });
  } catch (error) {
    return say(whyRefused(error));
  }
  try {
    await ask("status");
    location.reload();
  } catch (error) {
    say(isRefusal(error, 401) ? "The browser has not kept the login's cookie." : describe(error));
  }
});

byId("log-out").addEventListener("click", async () => {
  try {
    await ask("session", { method: "DELETE" });
    askForLogin("");
  } catch (error) {
    askForLogin(isRefusal(error, 401) ? "" : `You are not logged out. ${describe(error)}`);
  }
});
