import { make } from "./common.js";

const WANTED = { width: 1920, facingMode: "environment" };
const JPEG_QUALITY = 0.95;

/** What a canvas shows now, as a file to upload. */
export const asFile = (canvas, name, type) =>
  new Promise((resolve) => canvas.toBlob((blob) => resolve(new File([blob], name, { type })), type, JPEG_QUALITY));

/** The camera, shown in a video element. */
export class Camera {
  /** Browsers offer it only over HTTPS, or to a page from the same computer. */
  static available = Boolean(navigator.mediaDevices);
  #video;
  #opening = null; // the only request for a stream that is still wanted

  constructor(video) {
    this.#video = video;
  }

  get running() {
    return Boolean(this.#video.srcObject?.active && this.#video.videoWidth);
  }

  /** Ends when there is a picture, or when `stop` was called first. Throws an Error that is fit to show. */
  async start() {
    this.stop();
    const opening = (this.#opening = navigator.mediaDevices.getUserMedia({ video: WANTED }));
    const stream = await opening.catch((error) => {
      throw new Error(`The camera cannot be used: ${error.message}.`);
    });
    if (opening !== this.#opening) return close(stream);
    this.#video.srcObject = stream;
    await this.#video.play().catch(() => {}); // `stop` interrupts it
  }

  stop() {
    close(this.#video.srcObject);
    this.#video.srcObject = this.#opening = null;
  }

  /** The present picture as a JPEG file, shrunk to `longestSide` if it is larger. */
  frame(longestSide = Infinity) {
    const { videoWidth, videoHeight } = this.#video;
    const scale = Math.min(1, longestSide / Math.max(videoWidth, videoHeight));
    const canvas = make("canvas", { width: Math.round(videoWidth * scale), height: Math.round(videoHeight * scale) });
    const pen = Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" });
    pen.drawImage(this.#video, 0, 0, canvas.width, canvas.height);
    return asFile(canvas, "photo.jpg", "image/jpeg");
  }
}

function close(stream) {
  stream?.getTracks().forEach((track) => track.stop());
}
