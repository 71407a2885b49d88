import { make } from "../common.js";

const LEAST_SIDE = 100; // of a tile, in pixels
const SPARE_ROWS = 2; // kept ready above and below those on show
const SETTLE_MILLISECONDS = 80; // images are fetched only once a fling has slowed

/** A scrolling grid of images to select from. Only the tiles near the view exist, so its size is no matter. */
export class Grid {
  #keys = [];
  #names = [];
  #selected = new Set(); // of keys
  #anchor = 0; // where a range selected with Shift starts
  #tiles = new Map(); // by place
  #sheet = make("div");
  #settling = 0;

  constructor(element, onSelect) {
    Object.assign(this, { element, onSelect });
    element.append(this.#sheet);
    element.onscroll = () => this.#draw();
    new ResizeObserver(() => this.#draw()).observe(element);
  }

  get selected() {
    return [...this.#selected];
  }

  /** What is still listed stays selected. `fromTop` is for another list than before. */
  show({ keys, names }, fromTop) {
    [this.#keys, this.#names] = [keys, names];
    this.#selected = fromTop ? new Set() : this.#selected.intersection(new Set(keys));
    if (fromTop) this.element.scrollTop = this.#anchor = 0;
    this.#draw();
    this.onSelect();
  }

  selectAll(all) {
    this.#selected = new Set(all ? this.#keys : []);
    this.#draw();
    this.onSelect();
  }

  #click(place, { shiftKey }) {
    if (shiftKey) {
      const range = this.#keys.slice(Math.min(this.#anchor, place), Math.max(this.#anchor, place) + 1);
      range.forEach((key) => this.#selected.add(key));
    } else if (!this.#selected.delete(this.#keys[place])) {
      this.#selected.add(this.#keys[place]);
    }
    this.#anchor = place;
    this.#draw();
    this.onSelect();
  }

  #draw() {
    const { clientWidth } = this.element;
    if (!clientWidth) return;
    const columns = Math.max(1, Math.floor(clientWidth / LEAST_SIDE));
    const side = Math.floor(clientWidth / columns);
    this.#sheet.style.height = `${Math.ceil(this.#keys.length / columns) * side}px`;
    const { clientHeight, scrollTop } = this.element;
    const first = Math.max(0, Math.floor(scrollTop / side) - SPARE_ROWS) * columns;
    const end = Math.min(this.#keys.length, (Math.ceil((scrollTop + clientHeight) / side) + SPARE_ROWS) * columns);

    for (const [place, tile] of this.#tiles) {
      if (place < first || place >= end || tile.value !== this.#keys[place]) this.#remove(place);
    }
    for (let place = end - 1; place >= first; place--) {
      const tile = this.#tiles.get(place) ?? this.#add(place);
      tile.ariaPressed = this.#selected.has(tile.value);
      const [left, top] = [(place % columns) * side, Math.floor(place / columns) * side];
      Object.assign(tile.style, { left: `${left}px`, top: `${top}px`, width: `${side}px`, height: `${side}px` });
    }
    clearTimeout(this.#settling);
    this.#settling = setTimeout(() => this.#fetchImages(), SETTLE_MILLISECONDS);
  }

  #add(place) {
    const name = this.#names[place];
    const facts = { value: this.#keys[place], title: name, ariaLabel: name };
    const tile = make("button", { ...facts, onclick: (event) => this.#click(place, event) });
    this.#sheet.insertBefore(tile, this.#tiles.get(place + 1) ?? null); // so that Tab goes in order
    this.#tiles.set(place, tile);
    return tile;
  }

  #remove(place) {
    const tile = this.#tiles.get(place);
    tile.querySelector("img")?.removeAttribute("src"); // ends its download
    tile.remove();
    this.#tiles.delete(place);
  }

  #fetchImages() {
    for (const tile of this.#sheet.children) {
      if (!tile.firstChild) tile.append(make("img", { src: `image/${tile.value}?small=1`, alt: "", draggable: false }));
    }
  }
}
