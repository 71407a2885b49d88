// The Browse view: each class's images, to check and relabel.
import { $, call } from "../common.js";
import { act, desk, save, update } from "./desk.js";
import { askForLabel } from "./dialogs.js";
import { Grid } from "./grid.js";
import { number } from "./jobs.js";
import { classEntry } from "./sidebar.js";

const KINDS = { given: "Given", guessed: "Guessed", skipped: "Skipped" };

const grid = new Grid($("grid"), showSelection);
let label = null; // of the open class; "" for the images that are in none
let kind = "given";
let listed = ""; // the query whose images are on show

function showSelection() {
  const count = grid.selected.length;
  $("select-all").textContent = count ? `Deselect ${number(count)}` : "Select all";
  $("relabel").disabled = $("confirm").disabled = $("leave-out").disabled = !count;
  $("confirm").hidden = kind === "given" || !label;
  $("confirm-text").textContent = `Label as ${label}`;
  $("leave-out").hidden = kind === "skipped";
}

/** The classes, and before them the images that have no guess, if there are any. */
function shelves() {
  const { classes, unsorted } = desk.totals;
  return unsorted.guessed || unsorted.skipped ? [unsorted, ...classes] : classes;
}

function choose(shelf) {
  label = shelf.name;
  if (!shelf[kind]) kind = Object.keys(KINDS).find((other) => shelf[other]) ?? kind;
}

async function show() {
  if (!shelves().length) return;
  if (!shelves().some(({ name }) => name === label)) choose(shelves()[0]);
  const entry = (shelf) => {
    const item = classEntry({ ...shelf, name: shelf.name || "Unsorted" }, () => {
      choose(shelf);
      update();
    });
    item.firstChild.ariaPressed = shelf.name === label;
    return item;
  };
  $("shelves").replaceChildren(...shelves().map(entry));
  const shelf = shelves().find(({ name }) => name === label);
  for (const [name, word] of Object.entries(KINDS)) {
    const text = `${name === "guessed" && !label ? "No guess" : word} ${number(shelf[name])}`;
    Object.assign($(`${name}-kind`), { textContent: text, ariaPressed: name === kind });
  }
  $("order").textContent = label ? "Least sure first" : "";

  const query = `images?${new URLSearchParams({ label, kind })}`;
  const images = await call(query);
  $("no-images").hidden = images.keys.length > 0;
  $("grid").hidden = !images.keys.length;
  grid.show(images, query !== listed);
  listed = query;
}

export const browseView = { show };

for (const name of Object.keys(KINDS)) {
  $(`${name}-kind`).onclick = () => {
    kind = name;
    update();
  };
}
$("select-all").onclick = () => grid.selectAll(!grid.selected.length);
$("relabel").onclick = () => askForLabel(grid.selected);
$("confirm").onclick = () => act(() => save("relabel", { label, keys: grid.selected }));
$("leave-out").onclick = () => act(() => save("skip", { keys: grid.selected }));
