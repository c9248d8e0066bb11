// Light or dark: the system's choice, until the button overrides it.

import { byId } from "./dom.js";

const KEY = "faas-federated-theme";

const button = byId("theme");
const system = matchMedia("(prefers-color-scheme: dark)");

/** A browser that blocks storage throws, and then the choice lasts until a reload. */
const storage = (() => {
  try {
    return localStorage;
  } catch {
    return null;
  }
})();

/** @param {?string | undefined} chosen */
function apply(chosen) {
  const isDark = chosen ? chosen === "dark" : system.matches;
  const other = isDark ? "light" : "dark";
  document.documentElement.style.colorScheme = isDark ? "dark" : "light";
  button.textContent = isDark ? "Light theme" : "Dark theme";
  button.onclick = () => {
    apply(other);
    storage?.setItem(KEY, other);
  };
}

apply(storage?.getItem(KEY));
system.addEventListener("change", () => apply(storage?.getItem(KEY)));
