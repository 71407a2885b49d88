// The panel in which a model is tried on photos, a drawing or the live camera.
import { asFile, Camera } from "../camera.js";
import { droppedFiles } from "../dropped.js";
import { listClasses } from "./answer.js";
import { Api } from "./api.js";
import { MODES } from "./modes.js";
import { Pad } from "./pad.js";
import { part, showProblem, showResult, showStage } from "./parts.js";
import { listImages, markChosen } from "./several.js";

const MOST_FILES = 1000;
const FRAME_PAUSE = 100; // milliseconds between an answer for the live camera and its next frame
const NO_FILES = "No image file came. Drop a file or a folder that holds some, or copy an image and paste it here.";
const TOO_MANY = `That is over ${MOST_FILES.toLocaleString("en")} files. Use \`tellapart predict\` for so many.`;

/** Fill `element` with the panel, which calls the routes under the URL `base`. A page can hold one. */
export async function mountTryPanel(element, base) {
  element.innerHTML = await (await fetch(new URL("panel.html", import.meta.url))).text();
  element.classList.add("try");
  return new Panel(element, new Api(base));
}

class Panel {
  #api;
  #pad;
  #camera = new Camera(part("camera"));
  #mode = MODES.classify;
  #images = []; // each `{file, path}` that was handed over
  #chosen = 0; // which of them is on show
  #asking = new AbortController(); // for what is on show
  #listing = new AbortController(); // for the list of several images

  constructor(element, api) {
    this.#api = api;
    this.#pad = new Pad(part("pad"), () => showStage("pad"), () => this.#ask());
    this.#watchControls();
    this.#watchWindow(element);
  }

  /** Take up the server's present model. Gives its `/health`, or null if there is none. */
  async refresh() {
    try {
      const health = await this.#api.health();
      listClasses(health.classes);
      part("modes").hidden = !health.ink;
      this.#setMode(health.ink ? this.#mode : MODES.classify);
      return health;
    } catch (error) {
      showResult(null, error.message);
      return null;
    }
  }

  /** Turn the camera off and drop waiting requests, until `refresh`. */
  pause() {
    if (!part("camera").hidden) this.#clear();
    this.#asking.abort();
    this.#listing.abort();
  }

  #setMode(chosen) {
    this.#mode = chosen;
    this.#pad.width = chosen.stroke;
    for (const [name, mode] of Object.entries(MODES)) part(name).ariaPressed = mode === chosen;
    this.#list();
    this.#ask();
  }

  #clear() {
    this.#images = [];
    this.#pad.clear();
    this.#camera.stop();
    this.#showLive(false);
    this.#list();
    this.#ask();
  }

  #showLive(live) {
    showStage(live ? "camera" : "pad");
    part("capture").hidden = !live;
    part("live").hidden = live || !Camera.available;
    part("result").ariaLive = live ? "off" : "polite";
  }

  /** Show `coming`, a promise of images, unless something else has been asked for by the time they come. */
  async #take(coming) {
    const { signal } = this.#asking;
    const images = await coming.catch(() => []);
    if (signal.aborted) return;
    if (!images.length) return showProblem(NO_FILES);
    if (images.length > MOST_FILES) return showProblem(TOO_MANY);
    this.#clear();
    this.#images = images;
    this.#chosen = 0;
    this.#list();
    this.#ask();
  }

  #list() {
    this.#listing.abort();
    this.#listing = new AbortController();
    if (this.#images.length < 2) return;
    const onChoose = (index) => {
      this.#chosen = index;
      this.#ask();
      part("stage").scrollIntoView({ block: "nearest" });
    };
    listImages(this.#images, { api: this.#api, mode: this.#mode, signal: this.#listing.signal, onChoose });
  }

  /** Answer whatever is on show. Earlier requests are dropped, so that none of them can answer later. */
  async #ask() {
    this.#asking.abort();
    this.#asking = new AbortController();
    const { signal } = this.#asking;
    part("boxes").replaceChildren();
    part("working").hidden = false;
    try {
      if (this.#images.length) await this.#askAboutImage(signal);
      else if (!part("camera").hidden) await this.#followCamera(signal);
      else await this.#askAboutDrawing(signal);
    } catch (error) {
      if (signal.aborted) return;
      if (!part("camera").hidden) this.#clear();
      showResult("known", error.message);
    }
  }

  async #askAboutImage(signal) {
    const { file } = this.#images[this.#chosen];
    markChosen(this.#chosen);
    showStage(null);
    const showPicture = ({ url }) => {
      part("picture").src = url;
      showStage("picture");
    };
    this.#api.picture(file, signal).then(showPicture, () => {}); // the answer says why there is none
    await this.#mode.show(this.#api, file, signal);
  }

  async #askAboutDrawing(signal) {
    part("invitation").hidden = !this.#pad.blank;
    if (this.#pad.blank) return showResult("known");
    await this.#mode.show(this.#api, await asFile(part("pad"), "drawing.png", "image/png"), signal);
  }

  /** One frame at a time, so that a slow model falls no further behind than one answer. */
  async #followCamera(signal) {
    if (!this.#camera.running) await this.#camera.start();
    let shown = null;
    while (!signal.aborted) {
      if (!this.#camera.running) throw new Error("The camera has stopped.");
      const next = new AbortController();
      const frame = await this.#camera.frame(this.#mode.frameSide);
      await this.#mode.show(this.#api, frame, AbortSignal.any([signal, next.signal]), true);
      shown?.abort(); // frees the frame before
      shown = next;
      await new Promise((resolve) => setTimeout(resolve, FRAME_PAUSE));
      await new Promise(requestAnimationFrame); // which waits while the browser's tab is hidden
    }
  }

  #watchControls() {
    const named = (file) => ({ file, path: file.name });
    for (const [name, mode] of Object.entries(MODES)) part(name).onclick = () => this.#setMode(mode);
    for (const input of [part("file"), part("shot")]) {
      input.onchange = () => {
        if (input.files.length) this.#take(Promise.resolve([...input.files].map(named)));
        input.value = "";
      };
    }
    part("choose").onclick = () => part("file").click();
    part("photograph").onclick = () => part("shot").click();
    part("clear").onclick = () => this.#clear();
    part("live").onclick = () => {
      this.#clear();
      this.#showLive(true);
      this.#ask();
    };
    part("capture").onclick = () => {
      if (this.#camera.running) this.#take(this.#camera.frame().then((file) => [named(file)]));
    };
    this.#showLive(false);
  }

  #watchWindow(element) {
    const whileVisible = (type, act) => addEventListener(type, (event) => element.checkVisibility() && act(event));
    const takeFrom = (transfer) => this.#take(droppedFiles(transfer, MOST_FILES + 1));
    whileVisible("keydown", (event) => event.key === "Escape" && this.#clear());
    whileVisible("paste", (event) => takeFrom(event.clipboardData));
    for (const type of ["dragover", "dragleave", "drop"]) {
      whileVisible(type, (event) => {
        event.preventDefault();
        element.classList.toggle("dragging", type === "dragover");
        if (type === "drop") takeFrom(event.dataTransfer);
      });
    }
  }
}
