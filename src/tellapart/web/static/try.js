import { $, call, counted, make, percent, showProblem } from "./common.js";
import { asFile, Pad } from "./pad.js";

const CLASSES_SHOWN = 60;
const STROKES = { classify: 26, read: 7 };
const MEANINGS = {
  accept: "Sure enough to act on.",
  review: "Not sure enough to act on. A person should check this one.",
  unfamiliar: "This is unlike the images that the model learnt from, so do not trust the answer.",
};

let mode = "classify";
let image = null; // the File on show
let latest = 0; // the number of the only request whose answer is still wanted

const pad = new Pad(
  $("pad"),
  () => ($("invitation").hidden = true),
  async () => send(await asFile($("pad"), "drawing.png", "image/png")),
);

const showOnly = (wanted, ids) => ids.forEach((id) => ($(id).hidden = id !== wanted));
const showResult = (id) => showOnly(id, ["known", "answer", "page"]);

function showStage(id) {
  showOnly(id, ["pad", "picture", "camera"]);
  $("invitation").hidden = id !== "pad";
  $("boxes").replaceChildren();
  $("photograph").textContent = id === "camera" ? "Capture" : "Take photo";
  $("photograph").classList.toggle("primary", id === "camera");
  if (id !== "camera") $("camera").srcObject?.getTracks().forEach((track) => track.stop());
}

async function send(file) {
  image = file;
  const number = ++latest;
  const form = new FormData();
  form.append("files", file);
  $("result").classList.add("busy");
  const outcome = await call(mode === "read" ? "read" : "explain", form).catch((error) => error);
  if (number !== latest) return;
  $("result").classList.remove("busy");
  showProblem(outcome instanceof Error ? outcome.message : "");
  if (outcome instanceof Error) showResult("known");
  else if (mode === "read") showLines(outcome.pages[0].lines);
  else showAnswer(outcome);
}

function showAnswer(answer) {
  $("label").textContent = answer.label;
  Object.assign($("verdict"), { textContent: answer.verdict, className: answer.verdict });
  $("meaning").textContent = MEANINGS[answer.verdict];
  const bar = ({ label, probability }) =>
    make(
      "li",
      {},
      make("span", { className: "clipped", title: label }, label),
      make("progress", { value: probability }),
      make("span", { className: "quiet" }, percent(probability)),
    );
  $("top").replaceChildren(...answer.top.map(bar));
  $("seen").src = answer.seen;
  $("heat").src = answer.heat_map;
  showResult("answer");
  if (!$("picture").hidden) standInIfBroken(answer.seen);
}

// A browser cannot draw every kind that the server reads, such as DICOM and TIFF.
async function standInIfBroken(seen) {
  const picture = $("picture");
  const shown = picture.src;
  await picture.decode().catch(() => {});
  if (picture.src === shown && !picture.naturalWidth) picture.src = seen;
}

async function showLines(lines) {
  $("found").textContent = lines.length ? counted(lines.length, "line") : "No handwriting found";
  const row = ({ text, confidence }) =>
    make("li", { className: "row spread" }, make("b", {}, text), make("span", { className: "quiet" }, percent(confidence)));
  $("lines").replaceChildren(...lines.map(row));
  showResult("page");
  if ($("pad").hidden) await $("picture").decode().catch(() => {});
  const { naturalWidth, naturalHeight } = $("picture");
  const [width, height] = $("pad").hidden ? [naturalWidth, naturalHeight] : [$("pad").width, $("pad").height];
  $("boxes").setAttribute("viewBox", `0 0 ${width} ${height}`);
  $("boxes").replaceChildren(...(width ? lines : []).flatMap((line) => outline(line, Math.max(width, height) / 24)));
}

function outline({ text, box: [left, top, right, bottom] }, size) {
  const shape = (tag, attributes, content = "") => {
    const element = document.createElementNS($("boxes").namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = content;
    return element;
  };
  const gap = size / 4;
  return [
    shape("rect", { x: left - gap, y: top - gap, width: right - left + 2 * gap, height: bottom - top + 2 * gap, rx: gap }),
    shape("text", { x: left, y: top - 2 * gap, "font-size": size }, text),
  ];
}

function take(file) {
  if (!file) return showProblem("That is not an image file. Save the image first, or copy it and paste it here.");
  URL.revokeObjectURL($("picture").src);
  $("picture").src = URL.createObjectURL(file);
  showStage("picture");
  send(file);
}

function clear() {
  image = null;
  latest++;
  pad.clear();
  $("result").classList.remove("busy");
  showStage("pad");
  showResult("known");
  showProblem();
}

async function photograph() {
  const video = $("camera");
  if (!video.hidden) {
    if (!video.videoWidth) return;
    const frame = make("canvas", { width: video.videoWidth, height: video.videoHeight });
    frame.getContext("2d").drawImage(video, 0, 0);
    take(await asFile(frame, "photo.jpg", "image/jpeg"));
  } else if (matchMedia("(hover: none)").matches || !navigator.mediaDevices) {
    $("shot").click(); // a phone's own camera app is better, and needs no HTTPS
  } else {
    clear();
    try {
      video.srcObject = await navigator.mediaDevices.getUserMedia({ video: { width: 1920 } });
      showStage("camera");
    } catch (error) {
      showProblem(`The camera cannot be used: ${error.message}.`);
    }
  }
}

for (const name of Object.keys(STROKES)) {
  $(name).onclick = () => {
    if (mode === name) return;
    $(mode).ariaPressed = "false";
    $((mode = name)).ariaPressed = "true";
    pad.width = STROKES[mode];
    if ($("picture").hidden) clear();
    else take(image);
  };
}
for (const input of [$("file"), $("shot")]) {
  input.onchange = () => {
    if (input.files.length) take(input.files[0]);
    input.value = "";
  };
}
$("choose").onclick = () => $("file").click();
$("photograph").onclick = photograph;
$("clear").onclick = clear;
onkeydown = (event) => void (event.key === "Escape" && clear());
addEventListener("paste", (event) => take(event.clipboardData.files[0]));
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") take(event.dataTransfer.files[0]);
  });
}

try {
  const { model, classes, ink } = await call("health");
  $("model").textContent = `${model} · ${counted(classes.length, "class", "classes")}`;
  $("modes").hidden = !ink;
  const more = classes.length > CLASSES_SHOWN ? [`and ${classes.length - CLASSES_SHOWN} more`] : [];
  const names = [...classes.slice(0, CLASSES_SHOWN), ...more];
  $("classes").append(...names.map((name) => make("li", { className: "clipped" }, name)));
} catch (error) {
  showProblem(error.message);
}
