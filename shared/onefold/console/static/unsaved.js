// Has the browser ask before a link, Back or a reload throws away what was typed or ticked in a form.

import { on } from "./page.js";

// A form with a token saves something. A search and signing in have none, and a closed dialog was cancelled.
const FORM = "form:has(> [name=token]):not(dialog:not([open]) *)";

/** By their addresses, since the server may draw a form again, as after "Add a condition". */
const touched = new Set();
const addressOf = (form) => form.getAttribute("action");

on("input", FORM, (form, { target }) => target.type !== "file" && touched.add(addressOf(form)));
on("click", `${FORM} a[data-discards]`, () => touched.clear());
addEventListener("pagehide", () => touched.clear());

function isUnsaved(form) {
  if (!touched.has(addressOf(form))) return false;
  if ("redrawn" in form.dataset) return true;
  const stored = form.cloneNode(true);
  HTMLFormElement.prototype.reset.call(stored);
  return entriesOf(stored) !== entriesOf(form);
}

const entriesOf = (form) => JSON.stringify([...new FormData(form)]);

function askIfUnsaved(event) {
  if (document.querySelector("form[aria-busy]")) return; // The page is being left because a form was saved.
  if ([...document.querySelectorAll(FORM)].some(isUnsaved)) event.preventDefault();
}

addEventListener("beforeunload", askIfUnsaved, { capture: true }); // Capturing lets the other listeners see the outcome.
