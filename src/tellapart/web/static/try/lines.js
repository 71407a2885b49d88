// How lines of handwriting are shown: a box round each, and its text in a list, where it hides no writing.
import { counted, make, percent } from "../common.js";
import { part, showResult } from "./parts.js";

const GRADES = [
  { least: 0.8, className: "sure", words: "sure" },
  { least: 0.5, className: "unsure", words: "check it" },
  { least: 0, className: "doubtful", words: "probably wrong" },
];
const MARGIN = 1 / 100; // round a line, as a share of the picture's longer side
const NOTHING = "No handwriting found";

const gradeOf = ({ confidence }) => GRADES.find(({ least }) => confidence >= least);

export function showLines(lines, picture) {
  part("found").textContent = lines.length ? counted(lines.length, "line") : NOTHING;
  part("lines").replaceChildren(...lines.map((line) => row(line, picture)));
  part("boxes").setAttribute("viewBox", `0 0 ${picture.width} ${picture.height}`);
  const outline = (line) => shape("rect", { ...frame(line, picture), class: gradeOf(line).className });
  part("boxes").replaceChildren(...lines.map(outline));
  showResult("page");
}

/** A page's lines in a few words, for the list of several images. */
export function briefLines(lines) {
  if (!lines.length) return [NOTHING];
  return lines.map((line) => make("span", {}, make("b", {}, line.text), " ", confidence(line)));
}

function row(line, picture) {
  const place = frame(line, picture);
  const whole = shape("image", { href: picture.url, width: picture.width, height: picture.height });
  const viewBox = `${place.x} ${place.y} ${place.width} ${place.height}`;
  const cutting = shape("svg", { viewBox, "aria-hidden": true }, shape("svg", { ...place, viewBox }, whole));
  return make("li", { className: gradeOf(line).className }, cutting, make("b", {}, line.text), confidence(line));
}

function confidence(line) {
  const { className, words } = gradeOf(line);
  return make("span", { className }, `${percent(line.confidence)} · ${words}`);
}

function frame({ box: [left, top, right, bottom] }, picture) {
  const margin = MARGIN * Math.max(picture.width, picture.height);
  return { x: left - margin, y: top - margin, width: right - left + 2 * margin, height: bottom - top + 2 * margin };
}

function shape(tag, attributes, ...children) {
  const element = document.createElementNS(part("boxes").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
