// Showing the progress of the server's long jobs.
import { $, call, make } from "../common.js";

const POLL_MILLISECONDS = 250;

export const number = (count) => count.toLocaleString("en");
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Put a bar into the element `id`. Gives a function that shows how far a stage is. */
export function progressBar(id) {
  const [bar, text] = [make("progress"), make("p", { className: "quiet" }, "starting")];
  let first = null; // when the stage was first seen, and how far it was
  $(id).replaceChildren(bar, text);
  $(id).hidden = false;
  return ({ stage, done, total }) => {
    if (first?.stage !== stage || done < first.done) first = { stage, done, at: Date.now() };
    const minutes = (((Date.now() - first.at) / 60000) * (total - done)) / (done - first.done);
    const left = Number.isFinite(minutes) && minutes >= 1 ? `, about ${Math.round(minutes)} min left` : "";
    bar.value = done / (total || 1);
    text.textContent = `${stage}: ${number(done)} of ${number(total)}${left}`;
  };
}

/** Draw a job's progress in the element `id` until it ends. Gives its last state. */
export async function follow(path, id) {
  const show = progressBar(id);
  try {
    for (;;) {
      const job = await call(path);
      if (!job?.running) return job;
      if (job.progress) show(job.progress);
      await pause(POLL_MILLISECONDS);
    }
  } finally {
    $(id).hidden = true;
  }
}

export function showNotes(id, notes) {
  $(id).replaceChildren(...notes.map((note) => make("li", {}, note)));
  $(id).hidden = !notes.length;
}
