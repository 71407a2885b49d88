// Beside the question: how far the work has come, and the classes.
import { $, call, counted, make, percent } from "../common.js";
import { act, desk, report, save } from "./desk.js";
import { askToRename } from "./dialogs.js";
import { number } from "./jobs.js";

const FEWEST_CHECKS = 5; // under this, a figure would be mostly luck

let estimating = false;
let estimateIsStale = false;

/** A row of a list of classes, with its given and guessed images. */
export function classEntry({ name, given, guessed }, onclick) {
  const counts = make("span", { className: "quiet" }, make("b", {}, number(given)), guessed ? ` + ${number(guessed)}` : "");
  const text = make("span", { className: "clipped" }, name);
  return make("li", {}, make("button", { title: name, onclick }, text, counts));
}

export function showSidebar() {
  const { images, classes, folder_classes: own, ignores_folder: ignored } = desk.totals;
  $("given").textContent = number(classes.reduce((sum, { given }) => sum + given, 0));
  $("total").textContent = `of ${number(images)} labelled`;
  $("class-count").textContent = counted(classes.length, "class", "classes");
  $("classes").replaceChildren(...classes.map((entry) => classEntry(entry, () => askToRename(entry.name))));
  $("folder-labels").hidden = !own.length;
  $("folder-labels").textContent = ignored ? "Take the folder’s own labels" : "Ignore the folder’s own labels";
  $("folder-labels").onclick = () => act(() => save("ignore", { ignore: !ignored }));
  showEstimate().catch(report);
}

/** It may take longer than an answer does, so only one is asked for at a time. */
async function showEstimate() {
  estimateIsStale = true;
  while (estimateIsStale && !estimating) {
    [estimating, estimateIsStale] = [true, false];
    const estimate = await call("estimate").finally(() => (estimating = false));
    const measured = estimate?.checks >= FEWEST_CHECKS;
    $("accuracy").textContent = measured ? percent(estimate.accuracy) : "?";
    $("basis").textContent = measured
      ? `Likely ${percent(estimate.low)} to ${percent(estimate.high)}, from ${estimate.checks} spot checks drawn at random.`
      : `An estimate takes ${counted(FEWEST_CHECKS - (estimate?.checks ?? 0), "more spot check")}.`;
  }
}
