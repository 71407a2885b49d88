// A model's mistakes, each with its label open to correction.
import { $, counted, make } from "../common.js";
import { act, save } from "./desk.js";
import { askForLabel } from "./dialogs.js";

const AT_A_TIME = 48;

let shown = AT_A_TIME;

function card({ key, name, label, answer, now }) {
  const line = (words, value) => make("p", { className: "clipped", title: value }, `${words} `, make("b", {}, value));
  const agree = () => act(() => save("relabel", { label: answer, keys: [key] }));
  const buttons = [
    make("button", { onclick: agree, disabled: now === answer }, make("span", { className: "clipped" }, `It is ${answer}`)),
    make("button", { onclick: () => askForLabel([key]) }, "Other…"),
  ];
  return make(
    "li",
    { className: now === label ? "" : "corrected" },
    make("img", { src: `image/${key}?small=1`, alt: name, title: name, loading: "lazy" }),
    now === label ? line("Labelled", label) : line("Now", now || "skipped"),
    line("Model says", answer),
    make("div", { className: "row" }, ...buttons),
  );
}

export function showMistakes(result) {
  const { mistakes, judged } = result;
  const corrected = mistakes.filter(({ label, now }) => now !== label).length;
  $("mistake-count").textContent = `${counted(mistakes.length, "mistake")} among ${counted(judged, "labelled image")}`;
  $("mistake-advice").textContent = corrected
    ? `${counted(corrected, "label")} corrected. Train again to learn from that.`
    : "Each was judged without being learnt from. The surest mistakes come first, and are often wrong labels.";
  $("mistakes").parentElement.hidden = !judged;
  $("mistakes").replaceChildren(...mistakes.slice(0, shown).map(card));
  $("more-mistakes").hidden = mistakes.length <= shown;
  $("more-mistakes").onclick = () => {
    shown += AT_A_TIME;
    showMistakes(result);
  };
}
