import { $, make } from "../common.js";

/** The images of a question. Each is "kept", marked as "odd", or "passed" over without a verdict. */
export class Tiles {
  #images = [];
  #cursor = 0;

  constructor(onChange) {
    this.onChange = onChange;
  }

  get kept() {
    return this.#keys("kept");
  }

  get odd() {
    return this.#keys("odd");
  }

  /** Tells whether these are other images than before. If not, what has been left out stays so. */
  show(images) {
    const keys = (some) => some.map((image) => image.key).join();
    if (keys(images) === keys(this.#images)) return false;
    this.#images = images.map((image) => ({ ...image, state: "kept" }));
    this.#cursor = 0;
    const tile = ({ key, name }, place) =>
      make(
        "button",
        { title: name, tabIndex: -1, ariaPressed: "true", onclick: () => this.toggle(place) },
        make("img", { src: `image/${key}`, alt: name, draggable: false }),
      );
    $("tiles").replaceChildren(...images.map(tile));
    return true;
  }

  /** Call `then` once the present images have been on show for so long, unless others have replaced them. */
  async afterShowing(milliseconds, then) {
    const images = this.#images;
    await Promise.allSettled([...$("tiles").querySelectorAll("img")].map((image) => image.decode()));
    setTimeout(() => images === this.#images && then(), milliseconds);
  }

  move(by) {
    this.#cursor = (this.#cursor + by + this.#images.length) % this.#images.length;
    [...$("tiles").children].forEach((tile, place) => tile.classList.toggle("cursor", place === this.#cursor));
  }

  toggle(place = this.#cursor) {
    if (this.#images.length > 1) this.#mark(place, this.#images[place].state === "kept" ? "odd" : "kept");
  }

  /** All of the look-alikes, or none. Taking none says nothing about their class. */
  toggleAll() {
    const state = this.kept.length < this.#images.length ? "kept" : "passed";
    this.#images.forEach((_, place) => this.#mark(place, place === 0 ? "kept" : state));
  }

  #keys(state) {
    return this.#images.filter((image) => image.state === state).map((image) => image.key);
  }

  #mark(place, state) {
    this.#images[place].state = state;
    Object.assign($("tiles").children[place], { ariaPressed: state === "kept" }).classList.toggle("odd", state === "odd");
    this.onChange();
  }
}
