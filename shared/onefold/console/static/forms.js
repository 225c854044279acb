// Forms are sent from here, so that a refusal appears beside what was typed and loses none of it.

import { catchUp } from "./conflicts.js";
import { reasonToIgnorePress } from "./press-guard.js";
import { ask, on, pageOf, Refusal, settle, swap, toast } from "./page.js";

const TYPING_PAUSE_MS = 150;
const MAY_BE_GONE = "It may have gone since you opened this page. Reload to see.";

on("submit", "form[method=post]", (form, event) => {
  event.preventDefault();
  const reason = event.submitter && reasonToIgnorePress(); // A form that carries on by itself has no submitter.
  if (reason) return toast(reason);
  send(form, async () => {
    const page = await pageOf(await postOnce(form, addressOf(form), () => fieldsOf(form, event.submitter)));
    const part = swap(page, form.dataset.into ?? "main");
    const saved = page.querySelector("#toast p"); // A form that comes back with no message has saved nothing.
    if (saved) toast(saved.textContent);
    else for (const each of part.querySelectorAll("form")) each.dataset.redrawn = "";
    return part;
  });
});

on("submit", "form[data-in-place]", (form, event) => {
  event.preventDefault();
  send(form, () => load(`${addressOf(form)}?${fieldsOf(form, event.submitter)}`, "main"));
});

// A refusal stays in the dialog. An answer is another page, so it gets its own place in the history.
let shownPath = location.pathname;
on("submit", "dialog form[method=get]", (form, event) => {
  event.preventDefault();
  send(form, async () => {
    const address = `${addressOf(form)}?${fieldsOf(form)}`;
    const page = await pageOf(await ask(address));
    history.pushState(null, "", address);
    shownPath = location.pathname;
    return swap(page, "main");
  });
});
addEventListener("popstate", () => location.pathname !== shownPath && location.reload());

/** One form at a time: a merge must not be approved while a choice is still on its way to the page. */
export async function send(form, work) {
  if (document.querySelector("form[aria-busy]")) return;
  form.ariaBusy = "true";
  try {
    const part = await work();
    form.ariaBusy = null;
    settle(part);
  } catch (error) {
    const isCaughtUp = error.status === 409 && error.code !== "sent_before" && (await catchUp(form).catch(() => false));
    form.ariaBusy = null;
    if (!isCaughtUp) explain(form, error);
  }
}

/** The idempotency key of each form whose last try may or may not have gone through. */
const unanswered = new WeakMap();

/** Sends the form's request so that it is carried out once, however often it has to be sent. */
export async function postOnce(form, address, body) {
  const key = unanswered.get(form) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  try {
    const headers = { "Idempotency-Key": key, "X-Form-Token": form.elements.token?.value ?? "" };
    const response = await ask(address, { method: "POST", headers, body: body() });
    unanswered.delete(form);
    return response;
  } catch (error) {
    if (error.code === "form_token" && takeNewToken(form, error.page)) return postOnce(form, address, body);
    if (["sent_before", "erased"].includes(error.code)) unanswered.delete(form);
    else if (!(error.status < 500)) unanswered.set(form, key);
    throw error;
  }
}

/** After a sign-in in another tab. What was typed for one workspace must not be sent to another. */
function takeNewToken(form, page) {
  const [old, fresh] = [form.elements.token, page.querySelector("input[name=token]")];
  if (!old || !fresh || fresh.value === old.value || fresh.dataset.workspace !== old.dataset.workspace) return false;
  for (const token of document.querySelectorAll("input[name=token]")) token.value = fresh.value;
  return true;
}

function explain(form, error) {
  const place = form.querySelector("[data-problems]");
  if (error.status === 404 && form.matches("[method=post]")) {
    error.message += ` ${MAY_BE_GONE}`;
    error.paragraphs?.at(-1).append(` ${MAY_BE_GONE}`);
  }
  if (!place && error.code === "session_ended") return location.reload(); // A lone button has nothing typed to lose.
  if (!place) return toast(error.message, "bad");
  const paragraphs = error instanceof Refusal ? error.paragraphs : [];
  place.role = "alert";
  place.replaceChildren(...(paragraphs.length ? paragraphs : [error.message]));
  place.scrollIntoView({ block: "nearest" });
  const wrong = paragraphs.map((each) => each.dataset.field?.split(".")[0]);
  for (const input of form.querySelectorAll("input:not([type=hidden]), textarea")) {
    input.ariaInvalid = wrong.includes(input.name.split(".")[0]) ? "true" : null;
  }
}

async function load(address, ids, isWanted = () => true) {
  const page = await pageOf(await ask(address));
  if (!isWanted()) return null;
  history.replaceState(null, "", address);
  return ids.split(" ").map((id) => swap(page, id)).at(-1);
}

const addressOf = (form) => form.getAttribute("action") ?? location.pathname;
const fieldsOf = (form, button) => new URLSearchParams(new FormData(form, button));

/** Acts once typing pauses. `isLatest` tells a slow answer that a later one has been asked for. */
function afterTyping(act) {
  let latest;
  return (element) => {
    clearTimeout(latest);
    const timer = setTimeout(() => act(element, () => latest === timer).catch(({ message }) => toast(message, "bad")), TYPING_PAUSE_MS);
    latest = timer;
  };
}

on("input", "form[data-as-you-type]", afterTyping(async (form, isLatest) => {
  const part = await load(`${addressOf(form)}?${fieldsOf(form)}`, form.dataset.asYouType, isLatest);
  if (part) settle(part);
}));

on("input", "input[list=organizations]", afterTyping(async (input, isLatest) => {
  const names = await (await ask(`${input.list.dataset.suggest}?${new URLSearchParams({ q: input.value.slice(0, 200) })}`)).json();
  if (isLatest()) input.list.replaceChildren(...names.map((name) => new Option(name)));
}));

on("input", "form[data-outdates]", (form) => {
  document.getElementById(form.dataset.outdates)?.querySelector("button").setAttribute("disabled", "");
  form.querySelector("footer button").classList.add("primary");
});

on("change", "select[name=kind]", (select) => {
  for (const fields of select.form.querySelectorAll("[data-kinds]")) {
    fields.disabled = !fields.dataset.kinds.split(" ").includes(select.value);
  }
});

on("change", "form[data-picks]", (form) => {
  const picked = form.querySelectorAll(":checked").length;
  const bar = form.querySelector("[data-when-picked]");
  bar.hidden = !picked;
  bar.querySelector("button").disabled = picked < 2;
  bar.querySelector("[data-picked]").textContent = `${picked} selected`;
});
