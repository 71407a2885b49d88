import { make } from "../common.js";

const MATCHES_SHOWN = 6;

/** A label box with its suggestions. Enter takes what was typed, never a completion that was not chosen. */
export class Picker {
  #classes = [];
  #suggestions = [];
  #options = [];
  #place = -1; // of the chosen option
  #lead = false;

  constructor(box, list, onChange, onPick) {
    Object.assign(this, { box, list, onChange, onPick });
    this.box.oninput = () => this.#list();
  }

  get label() {
    return this.#options[this.#place];
  }

  /** With `lead`, the first suggestion is chosen to begin with. */
  offer(classes, suggestions, lead) {
    [this.#classes, this.#suggestions, this.#lead] = [classes, suggestions, lead];
    this.#list();
  }

  type(text) {
    this.box.value = text;
    this.#list();
  }

  move(by) {
    const count = this.#options.length;
    if (count) this.#choose((Math.max(this.#place, -by) + by + count) % count);
  }

  /** Fill in the best match. Tells whether there was anything to fill in. */
  complete() {
    const match = this.#options.slice(this.#place).find((name) => this.#classes.includes(name));
    if (!this.box.value || !match || match === this.box.value) return false;
    this.type(match);
    return true;
  }

  #list() {
    const typed = this.box.value.normalize().trim();
    this.#options = typed ? this.#matching(typed) : this.#suggestions;
    const option = (name, place) => {
      const isNew = !this.#classes.includes(name);
      const text = make("span", { className: "clipped" }, isNew ? `New class: ${name}` : name);
      const facts = { id: `${this.list.id}-${place}`, type: "button", role: "option", tabIndex: -1, className: isNew ? "new" : "" };
      return make("button", { ...facts, onclick: () => this.onPick(name) }, text);
    };
    this.list.replaceChildren(...this.#options.map(option));
    this.#choose(typed || this.#lead ? 0 : -1);
  }

  #matching(typed) {
    const lower = typed.toLowerCase();
    const at = (name) => name.toLowerCase().indexOf(lower);
    const matches = [...new Set([...this.#suggestions, ...this.#classes])].filter((name) => at(name) >= 0);
    matches.sort((one, other) => Math.sign(at(one)) - Math.sign(at(other)));
    // "Cat" means "cat", but "A" beside "a" may well be another class.
    const isSame = (name) => typed.length > 1 && name.toLowerCase() === lower;
    const meant = matches.includes(typed) ? typed : (matches.find(isSame) ?? typed);
    return [...new Set([meant, ...matches.slice(0, MATCHES_SHOWN), typed])];
  }

  #choose(place) {
    this.#place = place;
    [...this.list.children].forEach((option, at) => (option.ariaSelected = at === place));
    this.box.setAttribute("aria-activedescendant", `${this.list.id}-${place}`);
    this.onChange();
  }
}
