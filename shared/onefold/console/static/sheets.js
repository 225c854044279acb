// Sends a review sheet, has its decisions planned a few groups at a time, and then goes to their batch.

import { onFile } from "./files.js";

onFile("form[data-sheet]", async (form, ...rest) => report(form, await plan(form, ...rest)));

async function plan(form, file, bar, post) {
  const answerTo = async (address, body) => (await post(address, body)).json();
  const zipped = await new Response(file.stream().pipeThrough(new CompressionStream("gzip"))).blob();
  const { kind, groups, then, atOnce } = await answerTo(form.action, zipped.slice(0, zipped.size, "application/octet-stream"));
  const leftOut = [];
  let planned = {};
  for (let start = 0; start < groups.length; start += atOnce) {
    planned = await answerTo(then, JSON.stringify({ kind, batch_id: planned.batch_id, groups: groups.slice(start, start + atOnce) }));
    leftOut.push(...planned.left_out);
    bar.value = (start + atOnce) / groups.length;
  }
  return { page: planned.page, leftOut };
}

/** The groups that were left out are named here, since the batch knows nothing of them. */
function report(form, { page, leftOut }) {
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const place = form.querySelector("[data-problems]");
  if (!leftOut.length) location.assign(page);
  place.role = "alert";
  place.replaceChildren(...leftOut.map(({ group, line, reason }) => element("p", { textContent: `Group ${group} is left out. Line ${line}: ${reason}` })));
  if (page && leftOut.length) place.prepend(element("a", { href: page, className: "button primary", textContent: "Go on with the rest" }));
  return form;
}
