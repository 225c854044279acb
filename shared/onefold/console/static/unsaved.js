// Has the browser ask before a link, Back or a reload throws away what was typed in a `data-asks-before-leaving` form.

import { on } from "./page.js";

const FORM = "form[data-asks-before-leaving]";

let isUnsaved = false;

on("input", FORM, () => (isUnsaved = true));
on("click", `${FORM} .actionbar a`, () => (isUnsaved = false)); // Cancel.

// A form that is being sent leaves the page because it was saved. Capturing lets the other listeners see the outcome.
const askIfUnsaved = (event) => isUnsaved && document.querySelector(`${FORM}:not([aria-busy])`) && event.preventDefault();
addEventListener("beforeunload", askIfUnsaved, { capture: true });
