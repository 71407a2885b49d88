// The keys that work in every view. The question's own are in asking.js.
import { $ } from "../common.js";
import { questionKey, switchTo } from "./asking.js";
import { desk, open, undo } from "./desk.js";

const press = (view, button) => () => open(view).then(() => $(button).click());
const WITH_ALT = {
  KeyL: () => switchTo("label"),
  KeyC: () => switchTo("check"),
  KeyR: () => switchTo("review"),
  KeyM: press("train", "train"),
  KeyX: press("train", "export"),
};

/** The letter's key by what it types or, where Alt makes that a symbol, by its place. */
const letterKey = ({ key, code }) => (/^[a-z]$/i.test(key) ? `Key${key.toUpperCase()}` : code);

function actionFor(event) {
  const { key, altKey, ctrlKey, metaKey, target } = event;
  if (!desk.hasImages || !desk.view) return null;
  if (altKey && !ctrlKey && letterKey(event) in WITH_ALT) return WITH_ALT[letterKey(event)];
  if (ctrlKey || metaKey) {
    const isTyping = target.type === "text" && target.value !== "";
    return key === "z" && !isTyping && undo;
  }
  return desk.view === "label" && questionKey(altKey ? `Alt+${letterKey(event)}` : key, event);
}

export function onKey(event) {
  if (document.querySelector("dialog[open]") || event.isComposing) return;
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action(); // a held key must not answer unseen images
}
