import { $, call, counted, make, showProblem } from "./common.js";
import { Picker } from "./picker.js";
import { exportLabels, follow, followTraining, showNotes, showStanding, train } from "./sidebar.js";
import { Tiles } from "./tiles.js";

const WORDS = {
  label: () => ["What are these?", "One answer names them all. Click any that do not belong."],
  check: () => ["What is this?", "A spot check: it was drawn at random, to measure how good the guesses are."],
  review: ({ suggestions: [given, other], suspects }) => [
    `Is this really “${given}”?`,
    `${other ? `It looks more like “${other}”. ` : ""}${counted(suspects, "doubtful label")} left.`,
  ],
};
const ALL_DONE = ["Nothing left to ask", "Every image is labelled or skipped."];
const NO_SUSPECTS = ["No doubtful labels", "Each label fits its image, or there are too few to judge."];

let mode = "label";
let state = null; // the server's latest
let steps = []; // what Undo takes back: the steps from before this tab was opened, then its own
let busy = false;

const tiles = new Tiles(showChoice);
const picker = new Picker(showChoice, (label) => act(() => answer(label)));

function showChoice() {
  const count = tiles.keys(true).length;
  const what = state.question?.images.length > 1 ? `Label ${count}` : "Label";
  $("submit-text").textContent = picker.label ? `${what} as ${picker.label}` : what;
  $("submit").disabled = !picker.label || !count;
}

async function refresh() {
  state = await call(`question?mode=${mode}`);
  const { question } = state;
  const words = question ? WORDS[question.kind](question) : mode === "review" ? NO_SUSPECTS : ALL_DONE;
  [$("title").textContent, $("advice").textContent] = words;
  $("form").hidden = $("tiles").hidden = !question;
  tiles.show(question?.images ?? []);
  picker.offer(state.classes.map(({ name }) => name), question?.suggestions ?? [], question?.kind !== "check");
  showStanding(state, askForName);
  $("undo").disabled = !steps.length;
}

const report = (error) => showProblem(error.message);

/** One action at a time, so that an answer is always to the question on show. */
async function act(work) {
  if (busy) return;
  document.body.ariaBusy = busy = true;
  showProblem();
  await work().then(refresh).catch(report);
  document.body.ariaBusy = busy = false;
  if (matchMedia("(hover: none)").matches) document.activeElement.blur(); // the keyboard would hide the images
  else if (!$("renaming").open) $("name").focus({ preventScroll: true });
}

async function save(route, body, words) {
  $("saved").textContent = "";
  const { step } = await call(route, body);
  steps.push(step);
  $("saved").textContent = `Saved: ${words}`;
}

async function answer(label) {
  const [keys, typed] = [tiles.keys(true), $("name").value];
  if (!label || !keys.length) return;
  picker.type(""); // now, so that typing can run ahead
  await save("answer", { label, keys, odd: tiles.keys(false) }, `${keys.length} as ${label}`).catch((error) => {
    picker.type(typed);
    throw new Error(`That answer was not saved. ${error.message}`);
  });
}

async function skip() {
  if (state.question) await save("skip", { keys: [state.question.images[0].key] }, "skipped");
}

async function undo() {
  const step = steps.findLast((number) => state.steps.includes(number));
  if (step) {
    await call("undo", { step });
    $("saved").textContent = "Saved: undone";
  }
  steps = steps.filter((number) => number < step);
}

async function switchTo(name) {
  $(mode).ariaPressed = "false";
  $((mode = name)).ariaPressed = "true";
  if (mode !== "review") return;
  $("form").hidden = $("tiles").hidden = true;
  [$("title").textContent, $("advice").textContent] = ["Looking for doubtful labels", ""];
  await call("review", {});
  await follow("reviewing", "review-job");
}

function askForName(old) {
  const others = state.classes.map(({ name }) => name).filter((name) => name !== old);
  const merges = () => others.includes($("new-name").value.trim());
  $("rename-title").textContent = `Rename “${old}”`;
  $("names").replaceChildren(...others.map((value) => make("option", { value })));
  $("new-name").value = old;
  $("new-name").oninput = () => ($("rename").textContent = merges() ? "Merge" : "Rename");
  $("new-name").oninput();
  $("rename-form").onsubmit = (event) => {
    event.preventDefault();
    if (busy) return;
    $("renaming").close();
    const name = $("new-name").value.trim();
    if (name !== old) act(() => save("rename", { old, new: name }, `${old} is now ${name}`));
  };
  $("renaming").showModal();
  $("new-name").select();
}

/** What a key does now, if anything. */
function shortcut({ key, code, altKey, ctrlKey, metaKey, shiftKey, target }) {
  const typing = $("name").value !== "";
  if (altKey && !ctrlKey && /^[a-z]$/i.test(key)) code = `Key${key.toUpperCase()}`;
  if (altKey && !ctrlKey) {
    const button = { KeyL: "label", KeyC: "check", KeyR: "review", KeyM: "train", KeyX: "export" }[code];
    return code === "KeyA" ? () => tiles.toggleAll() : button && (() => $(button).click());
  }
  if (ctrlKey || metaKey) return key === "z" && !typing && (() => act(undo));
  if (key === "F2") return () => $("classes").querySelector("button")?.focus();
  const inBox = target === $("name") || target === document.body;
  if (!inBox) return key === "Escape" && (() => $("name").focus());
  if (key === "Tab") return !shiftKey && picker.complete() && (() => {});
  const always = { ArrowDown: () => picker.move(1), ArrowUp: () => picker.move(-1), Enter: () => $("submit").click() };
  const whenEmpty = {
    ArrowRight: () => tiles.move(1),
    ArrowLeft: () => tiles.move(-1),
    " ": () => tiles.toggle(),
    Escape: () => act(skip),
  };
  return always[key] ?? (typing ? { Escape: () => picker.type("") } : whenEmpty)[key];
}

function listen() {
  for (const name of Object.keys(WORDS)) $(name).onclick = () => act(() => switchTo(name));
  $("form").onsubmit = (event) => {
    event.preventDefault();
    act(() => answer(picker.label));
  };
  $("skip").onclick = () => act(skip);
  $("undo").onclick = () => act(undo);
  $("train").onclick = () => train().catch(report);
  $("export").onclick = () => act(exportLabels);
  $("cancel").onclick = () => $("renaming").close();
  $("tiles").onmousedown = (event) => event.preventDefault(); // the label box keeps the focus
  document.onvisibilitychange = () => void (document.hidden || act(async () => {})); // another tab may have answered
  onkeydown = (event) => {
    if ($("renaming").open || event.isComposing) return;
    const action = shortcut(event);
    if (!action && event.target === document.body && event.key.length === 1) $("name").focus();
    if (!action) return;
    event.preventDefault();
    if (!event.repeat || event.key.startsWith("Arrow")) action(); // a held key must not answer unseen images
  };
}

try {
  const { folder, notes, skipped, skipped_count: count } = await follow("start", "start-job");
  const unread = skipped.map(({ source, reason }) => `${source}: ${reason}`);
  showNotes("notes", [...notes, ...(count ? [`Skipped ${counted(count, "file")}:`] : []), ...unread]);
  $("folder").textContent = folder;
  ({ steps } = await call("question"));
  $("starting").hidden = true;
  $("work").hidden = false;
  await act(async () => {});
  listen();
  await followTraining();
} catch (error) {
  $("starting").hidden = true;
  report(error);
}
