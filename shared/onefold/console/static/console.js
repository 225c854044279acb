// The server draws every page. These scripts only save a reload, a click or a retyped form.

import "./comparison.js";
import "./forms.js";
import "./files.js";
import "./keys.js";
import "./sheets.js";
import "./unsaved.js";
import { holdButtons } from "./press-guard.js";
import { on, settle, toast } from "./page.js";

on("click", "[data-opens-next]", (button) => {
  button.nextElementSibling.showModal();
  holdButtons();
});
on("click", "[data-closes]", (button) => button.closest("dialog").close());
on("click", "[data-back]", () => history.back());
on("click", "[data-menu]", (button) => (button.ariaExpanded = String(button.ariaExpanded === "false")));

// A result that is on the page was for the form as it stood, and must not be taken for the edited one's.
on("input", "form[data-removes]", (form) => document.getElementById(form.dataset.removes)?.remove());

on("click", "[data-copy]", async (button) => {
  await navigator.clipboard.writeText(button.dataset.copy);
  toast("Copied.");
});

on("click", "[data-theme-switch]", () => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  localStorage.theme = root.dataset.theme === system ? "" : root.dataset.theme;
});

// Going back may restore a page from memory, with a secret on it or a form still marked as being sent.
addEventListener("pageshow", (event) => event.persisted && location.reload());

const message = document.querySelector("#toast p");
if (message) toast(message.textContent);
for (const entry of document.querySelectorAll("main nav [aria-current]")) {
  entry.parentElement.scrollTo(entry.offsetLeft - 48, entry.offsetTop - 96);
}
settle(document.body);
