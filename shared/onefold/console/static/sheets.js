// Sends a review sheet, has its decisions planned a few groups at a time, and then goes to their batch.

import { onFile } from "./files.js";

onFile("form[data-sheet]", async (form, ...rest) => report(form, await plan(form, ...rest)));

async function plan(form, file, bar, post) {
  form.querySelector("[data-problems]").replaceChildren();
  form.querySelector("[data-left-out]").hidden = true;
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
  if (!leftOut.length) location.assign(page);
  const notice = form.querySelector("[data-left-out]");
  const item = ({ group, line, reason }) => Object.assign(document.createElement("li"), { textContent: `Group ${group}, line ${line}: ${reason}` });
  notice.querySelector("ul").replaceChildren(...leftOut.map(item));
  Object.assign(notice.querySelector("a"), { href: page ?? "", hidden: !page });
  notice.hidden = !leftOut.length;
  notice.scrollIntoView({ block: "nearest" });
  return form;
}
