// Sends requests to the server, and puts parts of its answers into the page.

import { noticeSwap } from "./press-guard.js";

const FIRST_WAIT_MS = 150;
const LONGEST_WAIT_MS = 2000;

export function on(type, selector, act) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) act(element, event);
  });
}

/** A refusal, with the page and the paragraphs in which the server explained it. */
export class Refusal extends Error {
  constructor(status, page) {
    const paragraphs = [...page.querySelectorAll("#problem p")];
    super(paragraphs.map((each) => each.textContent).join(" "));
    Object.assign(this, { status, page, paragraphs, code: page.getElementById("problem").dataset.code });
  }
}

/** Gives the response. If the server redirects, the whole page goes there and this never returns. */
export async function ask(address, options = {}) {
  const headers = { "X-Onefold-Script": "1", ...options.headers };
  const response = await fetch(address, { ...options, headers }).catch(() => {
    throw new Error("Onefold did not answer. Check your connection, and try again.");
  });
  if (response.status === 204) {
    location.assign(response.headers.get("Location"));
    return new Promise(() => {});
  }
  if (response.ok) return response;
  const page = await pageOf(response);
  throw page.getElementById("problem") ? new Refusal(response.status, page) : new Error(`Onefold answered ${response.status}. Try again.`);
}

export async function pageOf(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/** Replaces the element of this id with its counterpart in another page, and keeps the keyboard's focus. */
export function swap(page, id) {
  const [old, fresh] = [document.getElementById(id), page.getElementById(id)];
  const focused = old.contains(document.activeElement) && document.activeElement;
  const scrolled = old.querySelector(".scroll")?.scrollLeft;
  fresh.querySelector("noscript")?.remove();
  old.replaceWith(fresh);
  noticeSwap(old, fresh);
  fresh.querySelector(".scroll")?.scrollTo({ left: scrolled });
  if (focused) (counterpart(focused, fresh) ?? fresh).focus({ preventScroll: true });
  if (id === "main") document.title = page.title;
  const news = fresh.querySelector("[data-announce]");
  if (news) document.getElementById("announcer").textContent = news.textContent;
  return fresh;
}

function counterpart(control, within) {
  const twin = (each) => (control.id ? each.id === control.id : each.textContent === control.textContent);
  return [...within.querySelectorAll(control.tagName)].find(twin);
}

/** Starts what a part of the page does without a click, such as refreshing itself. */
export function settle(part) {
  for (const element of [part, ...part.querySelectorAll("[data-live]")]) {
    if (element.matches("[data-live]")) follow(element);
  }
  part.querySelector("form[data-carries-on]")?.requestSubmit();
}

/** Fetches an element again, ever less often, until it comes back without `data-live`. */
async function follow(element) {
  let last = "";
  for (let wait = FIRST_WAIT_MS; element.matches("[data-live]"); wait = Math.min(wait * 1.5, LONGEST_WAIT_MS)) {
    await new Promise((resume) => setTimeout(resume, wait));
    if (!element.isConnected) return;
    if (document.hidden || element.querySelector("dialog[open], [aria-busy]")) continue;
    try {
      const page = await pageOf(await ask(element.dataset.live || location.href));
      const html = page.getElementById(element.id).outerHTML;
      if (html !== last && element.isConnected) element = swap(page, element.id);
      last = html;
    } catch (error) {
      if (error instanceof Refusal) return toast(error.message, "bad");
    }
  }
}

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function toast(text, tone = "") {
  const paragraph = Object.assign(document.createElement("p"), { textContent: text, className: tone });
  document.getElementById("toast").replaceChildren(paragraph);
  setTimeout(() => paragraph.remove(), 3000 + 50 * text.length);
}
