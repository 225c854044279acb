// Shortcuts. A key presses the control that names it in `data-key`, so it can do nothing that a click could not.

import { on } from "./page.js";

const TYPING = "input:not([type=checkbox], [type=radio], [type=file]), textarea, select";
const ROW_STEPS = { j: 1, k: -1 };

let prefix = "";

document.addEventListener("keydown", (event) => {
  // A key that is held down must not merge one group after another.
  const isPlain = !(event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.key === "Shift");
  if (!isPlain || localStorage.noShortcuts || event.target.matches(TYPING) || document.querySelector("dialog[open]")) return;

  const key = prefix + event.key.toLowerCase();
  prefix = key === "g" ? "g " : "";
  const control = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (key in ROW_STEPS) moveAmongRows(ROW_STEPS[key]);
  else if (control?.matches("input")) control.focus();
  else if (control) control.click();
  else return;
  event.preventDefault();
});

function moveAmongRows(step) {
  const rows = [...document.querySelectorAll("main .lead")];
  rows[Math.max(0, rows.indexOf(document.activeElement) + step)]?.focus();
}

on("change", "[data-shortcuts]", (box) => (localStorage.noShortcuts = box.checked ? "" : "yes"));
document.querySelector("[data-shortcuts]")?.toggleAttribute("checked", !localStorage.noShortcuts);
