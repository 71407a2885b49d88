import { $, call, counted, make, percent } from "./common.js";

const POLL_MILLISECONDS = 250;
const FEWEST_CHECKS = 5; // under this, a figure would be mostly luck

const number = (count) => count.toLocaleString("en");

export function showStanding({ images, classes, estimate }, onRename) {
  $("given").textContent = number(classes.reduce((sum, { given }) => sum + given, 0));
  $("total").textContent = `of ${number(images)} labelled`;
  const measured = estimate?.checks >= FEWEST_CHECKS;
  $("accuracy").textContent = measured ? percent(estimate.accuracy) : "?";
  $("basis").textContent = measured
    ? `Likely ${percent(estimate.low)} to ${percent(estimate.high)}, from ${estimate.checks} spot checks drawn at random.`
    : `An estimate takes ${counted(FEWEST_CHECKS - (estimate?.checks ?? 0), "more spot check")}.`;
  $("train").disabled = classes.length < 2 || !$("train-job").hidden;
  $("export").disabled = !classes.length;
  $("class-count").textContent = counted(classes.length, "class", "classes");
  const entry = ({ name, given, guessed }) => {
    const counts = make("span", { className: "quiet" }, make("b", {}, number(given)), ` + ${number(guessed)}`);
    const text = make("span", { className: "clipped" }, name);
    return make("li", {}, make("button", { title: name, onclick: () => onRename(name) }, text, counts));
  };
  $("classes").replaceChildren(...classes.map(entry));
}

export function showNotes(id, notes) {
  $(id).replaceChildren(...notes.map((note) => make("li", {}, note)));
  $(id).hidden = !notes.length;
}

/** Draw a job's progress in the element `id` until it ends. Gives its last state, or throws its problem. */
export async function follow(path, id) {
  const [bar, text] = [make("progress"), make("p", { className: "quiet" }, "starting")];
  let first = null; // when the stage was first seen, and how far it was
  $(id).replaceChildren(bar, text);
  try {
    for (;;) {
      const job = await call(path);
      if (job?.problem) throw new Error(job.problem);
      if (!job?.running) return job;
      $(id).hidden = false;
      if (job.progress) {
        const { stage, done, total } = job.progress;
        if (first?.stage !== stage || done < first.done) first = { stage, done, at: Date.now() };
        const minutes = (((Date.now() - first.at) / 60000) * (total - done)) / (done - first.done);
        const left = Number.isFinite(minutes) && minutes >= 1 ? `, about ${Math.round(minutes)} min left` : "";
        bar.value = done / (total || 1);
        text.textContent = `${stage}: ${number(done)} of ${number(total)}${left}`;
      }
      await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    }
  } finally {
    $(id).hidden = true;
  }
}

function showOutcome(...parts) {
  $("outcome").replaceChildren(...parts);
  $("outcome").hidden = !parts.length;
}

/** Also picks up a run that began before the page was loaded. */
export async function followTraining() {
  const job = await follow("training", "train-job");
  if (!job) return;
  const { path, score } = job.result;
  const proof = score
    ? `Its accuracy is likely ${score.interval.map(percent).join(" to ")}, from ${counted(score.images, "held-back label")}.`
    : "Answer some spot checks to give it a score.";
  showOutcome("Saved the model as ", make("code", {}, path), `. ${proof}`);
  showNotes("train-notes", job.notes);
}

export async function train() {
  $("train").disabled = true;
  showOutcome();
  showNotes("train-notes", []);
  try {
    await call("train", {});
    await followTraining();
  } finally {
    $("train").disabled = false;
  }
}

export async function exportLabels() {
  const { path } = await call("export", {});
  showOutcome("Saved the list as ", make("code", {}, path), ". Guesses are in a column of their own.");
  showNotes("train-notes", []);
}
