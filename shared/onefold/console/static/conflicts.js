// When someone else has saved first, a form takes up their changes, keeps what was typed, and shows what differs.
//
// This serves any form that sends a `version`. Inputs that only make sense together, such as the rows of a list, go in
// an element with `data-one-value="Its label"`.

import { ask, element, pageOf } from "./page.js";
import { holdButtons } from "./press-guard.js";

const CONTROLS = "input[name]:not([type=hidden], [type=file]), textarea[name], select[name]";

/** Puts the form as it is now in this one's place. Gives false if there is no newer one, or none that can hold what was typed. */
export async function catchUp(form) {
  if (!form.elements.version || !form.querySelector(CONTROLS)) return false;
  const isSame = (other) => ["id", "action"].some((name) => form.getAttribute(name) && other.getAttribute(name) === form.getAttribute(name));
  const fresh = [...(await pageOf(await ask(location.href))).querySelectorAll("form[method=post]")].find(isSame);
  if (!fresh?.querySelector("[data-problems]") || fresh.elements.version?.value === form.elements.version.value) return false;

  const original = form.cloneNode(true);
  HTMLFormElement.prototype.reset.call(original);
  const [before, mine, now] = [original, form, fresh].map(partsOf);
  if (!mine || !now) return false;
  // A form that the server has drawn again, as after "Add a condition", no longer knows what was stored.
  const wasOf = (key) => ("redrawn" in form.dataset ? null : valueOf(before.get(key)));
  if ([...mine].some(([key, part]) => !now.has(key) && valueOf(part) !== wasOf(key))) return false;
  const differences = [];
  for (const [key, part] of now) {
    const [was, typed, theirs] = [wasOf(key), valueOf(mine.get(key)), valueOf(part)];
    const isEdited = mine.has(key) && typed !== was;
    if (theirs !== (was ?? typed)) differences.push([labelOf(part), was ?? "Not known", theirs, isEdited ? typed : "No change"]);
    if (isEdited) part.replaceWith(withDefaultsOf(part, mine.get(key)));
  }
  if ("redrawn" in form.dataset) fresh.dataset.redrawn = "";
  form.replaceWith(fresh);
  holdButtons();
  report(fresh.querySelector("[data-problems]"), differences);
  return true;
}

/** Each labelled input, or group of inputs, by a key that it also has in a later copy of the form. Null if two have one key. */
function partsOf(form) {
  const parts = new Map();
  for (const control of form.querySelectorAll(CONTROLS)) {
    const group = control.closest("[data-one-value]");
    const key = group?.dataset.oneValue ?? (isTicked(control) === null ? control.name : `${control.name}=${control.value}`);
    if (!group && parts.has(key)) return null;
    parts.set(key, group ?? control.closest("label") ?? control);
  }
  return parts;
}

const controlsOf = (part) => (part.matches(CONTROLS) ? [part] : [...part.querySelectorAll(CONTROLS)]);
// A `data-row` whose first input is blank is a spare one.
const isInUse = (control) => control.closest("[data-row]")?.querySelector(CONTROLS).value !== "";
const isTicked = (control) => (control.matches("[type=checkbox], [type=radio]") ? control.checked : null);

function valueOf(part) {
  const textOf = (control) => ({ true: "Yes", false: "No" })[isTicked(control)] ?? control.selectedOptions?.[0]?.text ?? control.value;
  return part ? controlsOf(part).filter(isInUse).map(textOf).filter(Boolean).join(" · ") : "";
}

function labelOf(part) {
  const label = part.dataset.oneValue ?? part.querySelector("span")?.firstChild?.textContent ?? part.ariaLabel ?? part.name;
  const group = part.closest("[data-group]")?.dataset.group; // Given where several groups have the same labels.
  return group ? `${group}: ${label}` : label;
}

/** So that a second conflict is measured from what is stored now. */
function withDefaultsOf(stored, typed) {
  const [from, to] = [stored, typed].map(controlsOf);
  if (from.length === 1 && to.length === 1 && isTicked(to[0]) === null) to[0].defaultValue = from[0].defaultValue;
  return typed;
}

function report(place, differences) {
  const heading = (text, scope) => element("th", { scope }, text);
  const row = ([label, ...values]) => element("tr", {}, heading(label, "row"), ...values.map((each) => element("td", {}, each || "—")));
  const headings = ["Field", "Before", "Theirs", "Yours"].map((text) => heading(text, "col"));
  const table = element("table", { className: "changes" }, element("thead", {}, element("tr", {}, ...headings)), element("tbody", {}, ...differences.map(row)));
  const advice = differences.length ? "The form now has their changes too. Where you both changed a field, it has yours. Check it, and save again." : "It changed nothing in this form. Save again.";
  place.role = "alert";
  place.tabIndex = -1;
  place.replaceChildren(element("p", {}, `Nothing was saved, because someone else saved first. ${advice}`), differences.length ? table : "");
  place.focus({ preventScroll: true });
  place.scrollIntoView({ block: "nearest" });
}
