// Asking for a label, or for a class's new name.
import { $, counted } from "../common.js";
import { act, classNames, save } from "./desk.js";
import { Picker } from "./picker.js";

const CLASSES_OFFERED = 12; // typing finds the others

const picker = new Picker($("chosen"), $("choices"), () => ($("choose").disabled = !picker.label), choose);
let chosenKeys = [];

/** Ask which class these images are in, and save that. */
export function askForLabel(keys) {
  chosenKeys = keys;
  $("choose-title").textContent = `Label ${counted(keys.length, "image")} as`;
  $("chosen").value = "";
  picker.offer(classNames(), classNames().slice(0, CLASSES_OFFERED), false);
  $("choosing").showModal();
}

function choose(label) {
  act(() => {
    $("choosing").close();
    return save("relabel", { label, keys: chosenKeys });
  });
}

export function askToRename(old) {
  const typed = () => $("new-name").value.trim();
  $("rename-title").textContent = `Rename “${old}”`;
  $("new-name").value = old;
  $("new-name").oninput = () => {
    $("rename").textContent = typed() !== old && classNames().includes(typed()) ? "Merge" : "Rename";
  };
  $("new-name").oninput();
  $("rename-form").onsubmit = (event) => {
    event.preventDefault();
    act(async () => {
      $("renaming").close();
      if (typed() !== old) await save("rename", { old, new: typed() });
    });
  };
  $("renaming").showModal();
  $("new-name").select();
}

$("choose-form").onsubmit = (event) => {
  event.preventDefault();
  choose(picker.label);
};
$("chosen").onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) picker.move(step);
  if (step || (event.key === "Tab" && !event.shiftKey && picker.complete())) event.preventDefault();
};
$("choose-cancel").onclick = () => $("choosing").close();
$("rename-cancel").onclick = () => $("renaming").close();
