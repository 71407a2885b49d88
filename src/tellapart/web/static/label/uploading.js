// Sending files to the folder, in batches that keep within the server's limits.
import { $, call, counted } from "../common.js";
import { progressBar, showNotes } from "./jobs.js";

const BATCH_FILES = 200;
const BATCH_BYTES = 8 * 2 ** 20; // a larger file goes alone
const REFUSALS_SHOWN = 20;

function* batches(files) {
  let [batch, bytes] = [[], 0];
  for (const file of files) {
    if (batch.length && (batch.length === BATCH_FILES || bytes + file.size > BATCH_BYTES)) {
      yield batch;
      [batch, bytes] = [[], 0];
    }
    batch.push(file);
    bytes += file.size;
  }
  if (batch.length) yield batch;
}

/** One batch that fails does not stop the others. */
async function send(batch, label, together) {
  const body = new FormData();
  batch.forEach((file) => body.append("files", file));
  const query = new URLSearchParams(label ? { label, together } : { together });
  return call(`add?${query}`, body).catch(({ message: reason }) => ({
    added: 0,
    skipped: batch.map(({ name: source }) => ({ source, reason })),
  }));
}

/**
 * Add `files`, a Map from each label ("" for none) to its files, and say how it went. Gives the number added.
 * `together` says that they show one scene, and then they go as one batch.
 */
export async function upload(files, together) {
  const total = [...files.values()].flat().length;
  const showProgress = progressBar("upload-job");
  const skipped = [];
  let added = 0;
  $("added").hidden = $("not-added").hidden = true;
  for (const [label, some] of files) {
    for (const batch of together ? [some] : batches(some)) {
      showProgress({ stage: "adding", done: added + skipped.length, total });
      const outcome = await send(batch, label, together);
      added += outcome.added;
      skipped.push(...outcome.skipped);
    }
  }
  const [label] = files.keys();
  const where = files.size > 1 ? " by their folders’ names" : label ? ` to ${label}` : ", unsorted";
  const leftOut = skipped.length ? ` Left out ${counted(skipped.length, "file")}:` : "";
  $("added").textContent = `Added ${counted(added, "image")}${added ? where : ""}.${leftOut}`;
  [$("added").hidden, $("upload-job").hidden] = [false, true];
  const reasons = skipped.slice(0, REFUSALS_SHOWN).map(({ source, reason }) => `${source}: ${reason}`);
  showNotes("not-added", skipped.length > REFUSALS_SHOWN ? [...reasons, "and more"] : reasons);
  return added;
}
