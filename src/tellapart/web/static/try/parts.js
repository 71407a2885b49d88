import { $ } from "../common.js";

/** An element of panel.html. The prefix keeps its ids apart from those of the page around it. */
export const part = (name) => $(`try-${name}`);

function showOnly(wanted, names) {
  for (const name of names) part(name).hidden = name !== wanted;
}

/** Show the "pad", the "picture" or the "camera", or with null none of them. */
export function showStage(name) {
  showOnly(name, ["pad", "picture", "camera"]);
  part("invitation").hidden = true;
}

/** Show the "known" classes, an "answer" or a "page" of lines, or with null none of them. */
export function showResult(name, problem = "") {
  showOnly(name, ["known", "answer", "page"]);
  part("working").hidden = true;
  showProblem(problem);
}

export function showProblem(text) {
  part("problem").textContent = text;
  part("problem").hidden = !text;
}
