// A press must not act on a page that the person has not seen.
//
// After Merge, the next group's Merge button is in the same place within a fraction of a second, so the second half of
// a double click would land on it. So the buttons that change something are held back while the page is being left, and
// for a moment after anything new appears: a page, a part of one, or a dialog.

const TIME_TO_SEE_MS = 750; // Longer than a slow double click, and shorter than anyone takes to read a page.

let isHeld = false;
let isLeaving = false;
let latestHold = 0;

/** Holds the buttons back. The time counts from when the page is drawn, which in a hidden tab is when it is shown. */
export function holdButtons() {
  const hold = ++latestHold;
  const release = () => hold === latestHold && releaseButtons();
  isHeld = true;
  markButtons();
  requestAnimationFrame(() => setTimeout(release, TIME_TO_SEE_MS));
}

/** Call this with the part that was taken out of the page and the one that was put in its place. */
export function noticeSwap(old, fresh) {
  // A progress bar moves several times a second, and the Cancel beside it must stay usable.
  if (actionsOf(fresh) === actionsOf(old)) markButtons();
  else holdButtons();
}

/** Why a press must be ignored, if it must. One that is ignored starts the wait again, so a run of them never gets in. */
export function reasonToIgnorePress() {
  if (isLeaving) return "That press was ignored, because another page is loading. If none is, reload this one.";
  if (!isHeld) return null;
  holdButtons();
  return "That press came too soon after the page changed, and was ignored.";
}

function releaseButtons() {
  isHeld = false;
  markButtons();
}

/** Not `disabled`: that would take the keyboard's focus away, and hide the presses that start the wait again. */
function markButtons() {
  for (const button of document.querySelectorAll("button:not([type=button])")) {
    if (button.form?.matches("[method=post]")) button.ariaDisabled = isHeld || isLeaving ? "true" : null;
  }
}

function actionsOf(part) {
  const describe = (form) => [form.getAttribute("action"), ...new FormData(form)];
  return JSON.stringify([...part.querySelectorAll("form[method=post]")].map(describe));
}

function setLeaving(leaving) {
  isLeaving = leaving;
  markButtons();
}

addEventListener("beforeunload", (event) => setLeaving(!event.defaultPrevented)); // If asked, the person may stay.
window.navigation?.addEventListener("navigateerror", () => setLeaving(false)); // The person stopped the load.
document.addEventListener("visibilitychange", holdButtons);
// Whoever is filling in a form has seen it.
document.addEventListener("input", (event) => event.target.form?.matches("[method=post]") && releaseButtons());
holdButtons();
