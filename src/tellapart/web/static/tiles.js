import { $, make } from "./common.js";

/** The images of a question. In a group, each can be left out of the answer. */
export class Tiles {
  #images = [];
  #cursor = 0;

  constructor(onChange) {
    this.onChange = onChange;
  }

  show(images) {
    const keys = (some) => some.map((image) => image.key).join();
    if (keys(images) === keys(this.#images)) return; // what has been left out stays so
    this.#images = images.map((image) => ({ ...image, kept: true }));
    this.#cursor = 0;
    const tile = ({ key, name }, place) =>
      make(
        "button",
        { title: name, tabIndex: -1, ariaPressed: "true", onclick: () => this.toggle(place) },
        make("img", { src: `image/${key}`, alt: name, draggable: false }),
      );
    $("tiles").replaceChildren(...images.map(tile));
  }

  keys(kept) {
    return this.#images.filter((image) => image.kept === kept).map((image) => image.key);
  }

  move(by) {
    this.#cursor = (this.#cursor + by + this.#images.length) % this.#images.length;
    [...$("tiles").children].forEach((tile, place) => tile.classList.toggle("cursor", place === this.#cursor));
  }

  toggle(place = this.#cursor) {
    if (this.#images.length > 1) this.#keep(place, !this.#images[place].kept);
  }

  /** All of the look-alikes, or none. */
  toggleAll() {
    const kept = this.keys(false).length > 0;
    this.#images.forEach((_, place) => this.#keep(place, kept || place === 0));
  }

  #keep(place, kept) {
    this.#images[place].kept = kept;
    $("tiles").children[place].ariaPressed = kept;
    this.onChange();
  }
}
