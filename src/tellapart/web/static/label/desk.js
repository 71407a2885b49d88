// What the views share: the folder's totals, which view is open, and saving a step.
import { $, call, make, showProblem } from "../common.js";
import { pause } from "./jobs.js";

const NO_IMAGES = { images: 0, classes: [], unsorted: { given: 0, guessed: 0, skipped: 0 }, folder_classes: [] };
const RETRY_MILLISECONDS = 1000;
const TAB = crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

/** Each view has `show`, which draws it afresh, and may have `enter` and `leave`. */
export const views = {};
export const desk = { view: null, hasImages: false, totals: NO_IMAGES };

let requests = 0;
let opened = null; // the latest step when this tab first had images; later ones of other tabs are not its to undo
let acting = false;
let pending = 0; // actions and updates
let updating = Promise.resolve();

export const report = (error) => showProblem(error.message);
export const classNames = () => desk.totals.classes.map(({ name }) => name);

async function whileBusy(work) {
  document.body.ariaBusy = ++pending > 0;
  await work;
  document.body.ariaBusy = --pending > 0;
}

/** Draw the open view afresh. Updates take turns, so an older reply never replaces a newer one. */
export function update() {
  updating = updating.then(draw).catch(report);
  return whileBusy(updating);
}

async function draw() {
  desk.totals = desk.hasImages ? await call("totals") : NO_IMAGES;
  $("class-names").replaceChildren(...classNames().map((value) => make("option", { value })));
  for (const name of Object.keys(views)) $(`to-${name}`).disabled = name !== "add" && !desk.hasImages;
  await Promise.all([views[desk.view].show(), showUndo()]);
}

async function showUndo() {
  if (!desk.hasImages) return;
  const { undoes, latest } = await call(`undo?request=${TAB}${opened === null ? "" : `&opened=${opened}`}`);
  opened ??= latest;
  $("undo").disabled = !undoes;
  $("undo").title = undoes ? `Undo “${undoes}”` : "";
}

export function open(name) {
  if (name !== desk.view) views[desk.view]?.leave?.();
  desk.view = name;
  for (const other of Object.keys(views)) {
    $(`${other}-view`).hidden = other !== name;
    $(`to-${other}`).ariaPressed = other === name;
  }
  history.replaceState(null, "", `#${name}`);
  showProblem();
  return update().then(() => views[desk.view].enter?.());
}

/** One action at a time, so that an answer is always to what is on show. */
export async function act(work) {
  if (acting) return;
  acting = true;
  showProblem();
  const done = work().catch(report).then(update);
  await whileBusy(done.finally(() => (acting = false)));
  views[desk.view].enter?.();
}

/** Make a change, and say what it was. If the request fails, the server is asked whether it was saved. */
export async function save(route, body) {
  const query = `request=${TAB}.${++requests}&opened=${opened ?? 0}`;
  $("saved").textContent = "";
  const { saved } = await call(`${route}?${query}`, body).catch(async (error) => {
    const outcome = await outcomeOf(query);
    if (!outcome.saved) throw new Error(`That was not saved. ${error.message}`);
    return outcome;
  });
  $("saved").textContent = $("saved").title = `Saved: ${saved}`;
}

async function outcomeOf(query) {
  for (;;) {
    const response = await fetch(`saved?${query}`).catch(() => null);
    if (response?.ok) {
      showProblem();
      return response.json();
    }
    const refuses = response?.status < 500; // as a new server with another token does
    if (refuses) throw new Error("It is not known whether that was saved. Open the address that the server printed.");
    showProblem("The server does not answer. Once it does, this page will say whether your last step was saved.");
    await pause(RETRY_MILLISECONDS);
  }
}

export function undo() {
  if (!$("undo").disabled) act(() => save("undo", {}));
}
