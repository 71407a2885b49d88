// How a model's answer is shown.
import { make, percent } from "../common.js";
import { part, showResult } from "./parts.js";

const CLASSES_SHOWN = 60;
const MEANINGS = {
  accept: "Sure enough to act on.",
  review: "Not sure enough to act on. A person should check this one.",
  unfamiliar: "This is unlike the images that the model learnt from, so do not trust the answer.",
};

export function listClasses(classes) {
  const names = classes.slice(0, CLASSES_SHOWN);
  if (classes.length > CLASSES_SHOWN) names.push(`and ${classes.length - CLASSES_SHOWN} more`);
  part("classes").replaceChildren(...names.map((name) => make("li", { className: "clipped", title: name }, name)));
}

/** The label or, where an image may have several, all of them. */
const inWords = ({ label, labels }) => (labels ? labels.join(", ") || "None of the labels" : label);

export function showAnswer({ verdict, top, seen, ...answer }) {
  part("label").textContent = inWords(answer);
  Object.assign(part("verdict"), { textContent: verdict, className: verdict });
  part("meaning").textContent = MEANINGS[verdict];
  part("top").replaceChildren(...top.map(bar));
  part("seen").src = seen;
  showResult("answer");
}

/** A prediction in a few words, for the list of several images. */
export const briefAnswer = ({ confidence, verdict, ...answer }) => [
  make("b", {}, inWords(answer)),
  make("span", { className: verdict }, `${percent(confidence)} · ${verdict}`),
];

/** The heat map at `url`, or else a `note` on why there is none. */
export function showHeat({ url, note = "", waiting = false }) {
  part("heat").hidden = !url;
  if (url) part("heat").src = url;
  else part("heat").removeAttribute("src");
  part("no-heat").textContent = note;
  part("no-heat").classList.toggle("spinning", waiting);
}

const bar = ({ label, probability }) =>
  make(
    "li",
    {},
    make("span", {}, label),
    make("progress", { value: probability }),
    make("span", { className: "quiet" }, percent(probability)),
  );
