// The Add view: files, folders and the camera.
import { $, counted, showProblem } from "../common.js";
import { droppedFiles } from "../dropped.js";
import { desk, open, report, update } from "./desk.js";
import { readFolder } from "./reading.js";
import { listenToCamera, stopCamera } from "./shooting.js";
import { classEntry } from "./sidebar.js";
import { upload } from "./uploading.js";

let adding = Promise.resolve();

function show() {
  const { images, classes } = desk.totals;
  const pick = (name) => () => {
    $("class-name").value = name;
    $("into-class").checked = true;
  };
  $("add-total").textContent = images ? `${counted(images, "image")} in the folder` : "No images yet";
  $("add-classes").replaceChildren(...classes.map((entry) => classEntry(entry, pick(entry.name))));
  $("add-advice").textContent =
    classes.length < 2
      ? "A model needs two classes or more, with about twenty varied images of each to begin with."
      : "Choose a class to add to it, or type a new name. Then go on to Train.";
}

export const addView = { show, leave: stopCamera };

/** The class that a file with this path goes into, or "" for none. */
function labelFor(path) {
  if ($("by-folder").checked) return path.split("/").at(-2) ?? "";
  return $("into-class").checked ? $("class-name").value.trim() : "";
}

/** `found` is a list of `{file, path}`. Their class is fixed now, though they may have to wait their turn. */
function add(found, together = false) {
  showProblem(found.length ? "" : "There are no files in that.");
  if (!found.length) return;
  const groups = Map.groupBy(found, ({ path }) => labelFor(path));
  const files = new Map([...groups].map(([label, some]) => [label, some.map(({ file }) => file)]));
  adding = adding.then(async () => {
    if (await upload(files, together)) takeIn();
  });
}

const takeIn = () => readFolder(true).catch(report).then(update);
const withPaths = (files) => [...files].map((file) => ({ file, path: file.webkitRelativePath || file.name }));
const isHidden = ({ path }) => path.split("/").some((step) => step.startsWith("."));

for (const input of [$("files"), $("directory"), $("capture")]) {
  input.onchange = () => {
    add(withPaths(input.files).filter((entry) => !isHidden(entry)));
    input.value = ""; // so that the same files can be chosen again
  };
}
$("choose-files").onclick = () => $("files").click();
$("choose-folder").onclick = () => $("directory").click();
$("class-name").onfocus = () => ($("into-class").checked = true);
$("rescan").onclick = takeIn;
listenToCamera((photos) => add(withPaths(photos), true));

// Anywhere else, the browser would leave the page to show a dropped file.
addEventListener("dragover", (event) => {
  event.preventDefault();
  const bringsFiles = event.dataTransfer.types.includes("Files");
  if (bringsFiles && desk.view && !["add", "try"].includes(desk.view)) open("add");
  $("drop").classList.toggle("over", bringsFiles);
});
addEventListener("dragleave", () => $("drop").classList.remove("over"));
addEventListener("drop", (event) => {
  event.preventDefault();
  $("drop").classList.remove("over");
  if (desk.view === "add") droppedFiles(event.dataTransfer).then(add).catch(report);
});
addEventListener("paste", ({ clipboardData }) => {
  if (desk.view === "add" && clipboardData.files.length) add(withPaths(clipboardData.files));
});
