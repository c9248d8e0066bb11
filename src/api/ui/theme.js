// Light or dark: the system's choice, until the button overrides it.

import { recall, remember } from "./address.js";
import { byId } from "./dom.js";

const button = byId("theme");
const system = matchMedia("(prefers-color-scheme: dark)");

/** The page is sandboxed and has no storage, so the address keeps the choice. */
let chosen = recall("theme");

function apply() {
  const isDark = chosen ? chosen === "dark" : system.matches;
  document.documentElement.style.colorScheme = isDark ? "dark" : "light";
  button.textContent = isDark ? "Light theme" : "Dark theme";
  button.onclick = () => {
    chosen = isDark ? "light" : "dark";
    remember({ theme: chosen });
    apply();
  };
}

apply();
system.addEventListener("change", apply);
// A link to a function replaces the whole fragment.
addEventListener("hashchange", () => chosen && remember({ theme: chosen }));
