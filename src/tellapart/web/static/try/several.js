// The list of several images, each with its answer in brief.
import { counted, make } from "../common.js";
import { part } from "./parts.js";

/** List `images` and answer them in turn, until `signal` is aborted. A click calls `onChoose` with the index. */
export async function listImages(images, { api, mode, signal, onChoose }) {
  const tiles = images.map(({ path }, index) => tile(path, () => onChoose(index)));
  part("list").replaceChildren(...tiles.map(({ button }) => make("li", {}, button)));
  part("several").hidden = false;
  signal.addEventListener("abort", () => (part("several").hidden = true));

  const total = counted(images.length, "file");
  for (const [index, { file }] of images.entries()) {
    Object.assign(part("count"), { textContent: `${index} of ${total}`, className: "spinning" });
    const { thumbnail, words } = tiles[index];
    try {
      words.replaceChildren(...(await mode.brief(api, file, signal)));
      thumbnail.append(make("img", { src: (await api.picture(file, signal)).url, alt: "", loading: "lazy" }));
    } catch (error) {
      if (signal.aborted) return;
      words.replaceChildren(make("span", { className: "doubtful" }, error.message));
    }
  }
  Object.assign(part("count"), { textContent: total, className: "" });
}

export function markChosen(chosen) {
  part("list").querySelectorAll("button").forEach((button, index) => (button.ariaPressed = index === chosen));
}

function tile(path, onclick) {
  const thumbnail = make("span", { className: "thumbnail" });
  const words = make("span", { className: "words" }, "…");
  const name = make("span", { className: "quiet clipped" }, path);
  return { button: make("button", { onclick, title: path }, thumbnail, words, name), thumbnail, words };
}
