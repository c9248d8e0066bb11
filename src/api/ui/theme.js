// Light or dark: the system's choice, until the button overrides it.

import { byId } from "./dom.js";

const button = byId("theme");
const system = matchMedia("(prefers-color-scheme: dark)");

/** @param {boolean} dark */
function apply(dark) {
  document.documentElement.style.colorScheme = dark ? "dark" : "light";
  button.textContent = dark ? "Light theme" : "Dark theme";
  button.onclick = () => apply(!dark);
}

apply(system.matches);
system.addEventListener("change", () => apply(system.matches));
