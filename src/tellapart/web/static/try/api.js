import { call } from "../common.js";

/** The routes under one base URL. A call whose signal has been aborted always throws, and never answers. */
export class Api {
  #base;

  constructor(base) {
    this.#base = base;
  }

  health() {
    return call(`${this.#base}health`);
  }

  async send(route, file, signal) {
    // To `fetch`, a file that cannot be opened looks like a server that is down.
    await file.slice(0, 1).arrayBuffer().catch(() => {
      throw new Error(`Cannot open ${file.name}: it is a folder, or has changed since it was chosen.`);
    });
    const form = new FormData();
    form.append("files", file);
    const content = await call(this.#base + route, form, signal);
    signal.throwIfAborted();
    return content;
  }

  /** A file's `{url, width, height}`, to show until `signal` is aborted. */
  async picture(file, signal) {
    signal.throwIfAborted();
    const url = URL.createObjectURL(file);
    signal.addEventListener("abort", () => URL.revokeObjectURL(url));
    const image = Object.assign(new Image(), { src: url });
    await new Promise((resolve) => (image.onload = image.onerror = resolve));
    signal.throwIfAborted();
    // The server reads kinds that a browser cannot draw, such as TIFF, PPM and DICOM.
    if (!image.naturalWidth) return this.send("preview", file, signal);
    return { url, width: image.naturalWidth, height: image.naturalHeight };
  }
}
