// The Label view: one question at a time.
import { $, call, counted, showProblem } from "../common.js";
import { act, classNames, desk, open, report, save, update } from "./desk.js";
import { follow } from "./jobs.js";
import { Picker } from "./picker.js";
import { showSidebar } from "./sidebar.js";
import { Tiles } from "./tiles.js";

const MODES = ["label", "check", "review"];
const GLANCE_MILLISECONDS = 500; // the longest usual gap in a double click; nobody judges images in less
const NAMES_SHOWN = 5;
const quoted = (names) => names.slice(0, NAMES_SHOWN).map((name) => `“${name}”`).join(", ");
const WORDS = {
  label: () => ["What are these?", "One answer names them all. Click any that do not belong."],
  check: () => ["What is this?", "A spot check: it was drawn at random, to measure how good the guesses are."],
  review: ({ suggestions: [given, other], waiting }) => [
    `Is this really “${given}”?`,
    `It looks more like “${other}”. ${counted(waiting, "doubtful label")} left.`,
  ],
  dispute: ({ suggestions }) => [
    "Which class is this?",
    `The folder has copies of it in ${quoted(suggestions)}. It has no label until you choose.`,
  ],
};

let mode = "label";
let question = null;
let searching = false; // for doubtful labels
let seen = false; // whether a person can have looked at the question

const tiles = new Tiles(showChoice);
const picker = new Picker($("name"), $("options"), showChoice, answer);

function showChoice() {
  const count = tiles.kept.length;
  const what = question?.images.length > 1 ? `Label ${count}` : "Label";
  $("submit-text").textContent = picker.label ? `${what} as ${picker.label}` : what;
  $("submit").disabled = !picker.label || !count;
}

function markSeen(value) {
  seen = value;
  $("form").ariaDisabled = $("options").ariaDisabled = !seen;
  $("name").ariaDisabled = false;
}

function wordsWithoutQuestion() {
  if (searching) return ["Looking for doubtful labels", ""];
  if (mode === "review") return ["No doubtful labels", "Each label fits its image, or there are too few to judge."];
  const { folder_classes: own, ignores_folder: ignored } = desk.totals;
  if (ignored) return ["Nothing left to ask", "Every image is labelled or skipped."];
  const names = `${quoted(own)}${own.length > NAMES_SHOWN ? " and more" : ""}`;
  return ["Every image has a label", `The folder’s subfolders or lists give the classes ${names}.`];
}

async function show() {
  const path = mode === "review" ? "review/question" : `question?mode=${mode}`;
  ({ question } = searching ? { question: null } : await call(path));
  [$("title").textContent, $("advice").textContent] = question ? WORDS[question.kind](question) : wordsWithoutQuestion();
  $("form").hidden = $("tiles").hidden = !question;
  $("ways-on").hidden = Boolean(question) || searching;
  $("start-afresh").hidden = mode === "review" || desk.totals.ignores_folder;
  $("review").textContent = desk.totals.disputed ? `Review (${desk.totals.disputed})` : "Review";
  if (tiles.show(question?.images ?? [])) {
    markSeen(false);
    tiles.afterShowing(GLANCE_MILLISECONDS, () => markSeen(true));
  }
  picker.offer(classNames(), question?.suggestions ?? [], ["label", "review"].includes(question?.kind));
  showSidebar();
}

function enter() {
  if (matchMedia("(hover: none)").matches) document.activeElement.blur(); // the keyboard would hide the images
  else if (!document.querySelector("dialog[open]")) $("name").focus({ preventScroll: true });
}

export const askView = { show, enter };

/** The second half of a double click or of a doubled Enter falls on images that nobody has seen. */
function answer(label) {
  const typed = $("name").value;
  if (!label || !tiles.kept.length || !(seen || typed)) return;
  act(async () => {
    picker.type(""); // now, so that typing can run ahead
    await save("answer", { label, keys: tiles.kept, odd: tiles.odd }).catch((error) => {
      picker.type(typed);
      throw error;
    });
  });
}

function skip() {
  if (!question) return;
  const [{ key }] = question.images;
  if (mode !== "review") return act(() => save("skip", { keys: [key] }));
  act(async () => {
    await call("review/later", { key });
    $("saved").textContent = "That one will be asked again last";
  });
}

export async function switchTo(name) {
  mode = name;
  for (const other of MODES) $(other).ariaPressed = other === mode;
  searching = mode === "review";
  const opening = open("label");
  if (!searching) return;
  const job = await call("review", {}).then(() => follow("review", "review-job")).catch(report);
  searching = false;
  await opening.then(update);
  if (job?.problem) showProblem(job.problem);
}

/** What a key does to the question, if anything. */
export function questionKey(key, { target, shiftKey }) {
  if (key === "Alt+KeyA") return () => tiles.toggleAll();
  if (key === "F2") return () => $("classes").querySelector("button")?.focus();
  if (target !== $("name") && target !== document.body) return key === "Escape" && enter;
  if (key === "Tab") return !shiftKey && picker.complete() && (() => {});
  if (key.length === 1) $("name").focus();
  const always = { ArrowDown: () => picker.move(1), ArrowUp: () => picker.move(-1), Enter: () => answer(picker.label) };
  const whenEmpty = { ArrowRight: () => tiles.move(1), ArrowLeft: () => tiles.move(-1), " ": () => tiles.toggle(), Escape: skip };
  return always[key] ?? ($("name").value ? { Escape: () => picker.type("") } : whenEmpty)[key];
}

for (const name of MODES) $(name).onclick = () => switchTo(name);
$("form").onsubmit = (event) => {
  event.preventDefault();
  answer(picker.label);
};
$("form").addEventListener(
  "click",
  (event) => {
    const isRepeat = event.detail > 1 && event.target !== $("name"); // however slow this system's double click is
    if (!isRepeat) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
// Typing, choosing a label by key or marking an image shows that a person is looking.
$("name").addEventListener("input", () => markSeen(true));
addEventListener("keydown", ({ key }) => void (key === "Enter" || key === "Escape" || markSeen(true)));
$("skip").onclick = () => seen && skip();
$("tiles").onmousedown = (event) => event.preventDefault(); // the label box keeps the focus
$("on-to-train").onclick = () => open("train");
$("on-to-browse").onclick = () => open("browse");
$("start-afresh").onclick = () => act(() => save("ignore", { ignore: true }));
