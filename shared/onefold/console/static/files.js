// A request or a reply holds a few megabytes at most, so files go up, and come down, in pieces.

import { postOnce, send } from "./forms.js";
import { ask, on, toast } from "./page.js";

const TRIES = 3;

/** Acts as soon as a file is chosen in such a form, and shows the form's progress bar meanwhile.
    `act` is given a function that posts with the form's token. */
export function onFile(selector, act) {
  on("change", selector, (form) => {
    const input = form.querySelector("[type=file]");
    const [file] = input.files;
    const bar = form.querySelector("progress");
    if (!file) return;
    const post = (address, body) => ask(address, { method: "POST", headers: { "X-Form-Token": form.elements.token.value }, body });
    send(form, async () => {
      bar.hidden = false;
      try {
        return await act(form, file, bar, post);
      } finally {
        bar.hidden = true;
        input.value = "";
      }
    });
  });
}

onFile("form[data-upload]", upload);

async function upload(form, file, bar, post) {
  const fields = () => new URLSearchParams({ filename: file.name, size: file.size });
  const steps = await (await patiently(() => postOnce(form, form.action, fields))).json();
  for (const [index, address] of steps.parts.entries()) {
    const part = file.slice(index * steps.partSize, (index + 1) * steps.partSize, "application/octet-stream");
    await patiently(() => post(address, part));
    bar.value = (index + 1) / steps.parts.length;
  }
  await patiently(() => postOnce(form, steps.then, () => new URLSearchParams()));
}

on("click", "[data-download]", async (button) => {
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  try {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(await download(button.dataset.download));
    link.download = button.dataset.filename;
    link.click();
    URL.revokeObjectURL(link.href);
  } catch (error) {
    toast(error.message, "bad");
  }
  button.ariaBusy = null;
});

async function download(address) {
  const pieces = ["\ufeff"]; // Without this mark, Excel reads UTF-8 as Windows-1252.
  const next = new URL(address, location);
  do {
    const response = await patiently(() => ask(next));
    pieces.push(await response.blob());
    next.searchParams.set("cursor", response.headers.get("X-Next-Cursor"));
  } while (next.searchParams.get("cursor"));
  return new Blob(pieces, { type: "text/csv" });
}

/** Retries, so that one lost request does not fail the whole file. Sending or fetching a piece again is harmless. */
async function patiently(attempt, tries = TRIES) {
  try {
    return await attempt();
  } catch (error) {
    if (tries === 1) throw error;
    await new Promise((resume) => setTimeout(resume, 1000));
    return patiently(attempt, tries - 1);
  }
}
