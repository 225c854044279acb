// Says how many records of a comparison are scrolled out of sight, so that nobody merges one that they have not seen.

import { on } from "./page.js";

const HIDDEN_PIXELS = 24; // A column that has lost no more than its margin still counts as seen.

/** The headings of the records that lie under the field names on the left, and under the result on the right. */
function outOfSight(table) {
  const [fields, ...records] = table.tHead.rows[0].cells;
  const result = records.pop();
  const box = (cell) => cell.getBoundingClientRect();
  if (!box(result).width) return { "-1": [], 1: [] }; // On a phone the records are lines, not columns.
  return {
    "-1": records.filter((cell) => box(cell).left < box(fields).right - HIDDEN_PIXELS),
    1: records.filter((cell) => box(cell).right > box(result).left + HIDDEN_PIXELS),
  };
}

function updateSign() {
  const sign = document.querySelector("[data-out-of-sight]");
  if (!sign) return;
  const hidden = outOfSight(sign.nextElementSibling.querySelector("table"));
  for (const button of sign.children) {
    const { length } = hidden[button.dataset.scrolls];
    const records = `${length} more record${length === 1 ? "" : "s"}`;
    const text = button.dataset.scrolls < 0 ? `← ${records}` : `${records} →`;
    if (button.textContent !== text) button.textContent = text;
    button.hidden = !length;
  }
  sign.hidden = [...sign.children].every((button) => button.hidden);
}

on("click", "[data-scrolls]", (button) => {
  const region = button.parentElement.nextElementSibling;
  const [fields, ...rest] = region.querySelector("thead tr").cells;
  region.scrollBy({ left: button.dataset.scrolls * (region.clientWidth - fields.offsetWidth - 2 * rest.at(-1).offsetWidth) });
});

addEventListener("resize", updateSign);
addEventListener("load", updateSign);
document.addEventListener("scroll", updateSign, { capture: true, passive: true });
new MutationObserver(updateSign).observe(document.body, { childList: true }); // A choice replaces the page's main part.
updateSign();
