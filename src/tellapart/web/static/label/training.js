// The Train view: starting and stopping a run, and its score.
import { $, call, counted, make, percent, showProblem } from "../common.js";
import { act, desk, open, report, update } from "./desk.js";
import { follow, number, showNotes } from "./jobs.js";
import { showMistakes } from "./mistakes.js";
import { readFolder } from "./reading.js";

const WEAKEST_SHOWN = 5;

let running = false;

async function show() {
  const { classes } = desk.totals;
  const labelled = classes.reduce((sum, { given }) => sum + given, 0);
  $("train-advice").textContent =
    classes.length < 2
      ? "Telling apart takes two classes. Add or label images of another."
      : `It will learn ${counted(classes.length, "class", "classes")} from ${counted(labelled, "label")}.`;
  $("train").disabled = classes.length < 2;
  $("export").disabled = !classes.length;
  const result = await call("train/result");
  $("result").hidden = !result;
  if (!result) return;
  showScore(result);
  showMistakes(result);
}

export const trainView = { show };

function showScore({ score, weakest, path, bytes, recipe, images, caution, warnings, notes }) {
  $("score").textContent = score ? percent(score.accuracy) : "No score yet";
  $("score-words").textContent = score ? "right on images that it had not seen" : "";
  $("proof").textContent = score
    ? `Likely ${score.interval.map(percent).join(" to ")}, from ${counted(score.images, "image")} ` +
      `that came sorted or were drawn at random. With each class counted alike: ${percent(score.balanced_accuracy)}.`
    : "A fair score takes spot checks, or several separate photos or bursts added to each class.";
  const recalls = weakest.slice(0, WEAKEST_SHOWN).map(({ name, recall }) => `${name} ${percent(recall)}`);
  $("weakest").textContent = `Found least often: ${recalls.join(", ")}.`;
  $("weakest").hidden = !recalls.length;
  const facts = `${(bytes / 1e6).toFixed(1)} MB, by the ${recipe} recipe, from ${number(images)} labels. `;
  const place = path ? ["Saved as ", make("code", {}, path)] : ["It could not be saved here, so download it."];
  $("model-facts").replaceChildren(facts, ...place);
  showNotes("warnings", caution ? [caution, ...warnings] : warnings);
  showNotes("train-notes", notes);
}

function showOutcome(...parts) {
  $("outcome").replaceChildren(...parts);
  $("outcome").hidden = !parts.length;
}

function showRunning(value) {
  running = value;
  [$("train").hidden, $("stop").hidden, $("stop").disabled] = [running, !running, false];
  $("stop").textContent = "Stop";
}

/** Also picks up a run that began before the page was loaded. */
export async function followTraining() {
  if (!running && !(await call("train"))?.running) return;
  showRunning(true);
  const job = await follow("train", "train-job").finally(() => showRunning(false));
  await update();
  if (job.problem) showProblem(job.problem);
  else showOutcome(job.stopped ? "Stopped. No new model was saved." : "The model is ready.");
}

async function train() {
  showProblem();
  showOutcome();
  await readFolder(false); // images that were just added belong in the model
  if (running) return;
  showRunning(true);
  await call("train", { small: $("small").checked }).catch((error) => {
    showRunning(false);
    throw error;
  });
  await followTraining();
}

async function exportLabels() {
  const { path } = await call("export", {});
  showOutcome("Saved the list as ", make("code", {}, path), ". Guesses are in a column of their own.");
}

$("train").onclick = () => train().catch(report);
$("stop").onclick = ({ detail }) => {
  if (detail > 1) return; // a double click on Train, whose place this button takes
  Object.assign($("stop"), { disabled: true, textContent: "Stopping…" });
  call("train/stop", {}).catch(report);
};
$("export").onclick = () => act(exportLabels);
$("on-to-try").onclick = () => open("try");
