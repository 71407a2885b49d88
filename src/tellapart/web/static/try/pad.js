/** A canvas to draw on with a mouse, a pen or a finger. */
export class Pad {
  width = 26; // of the stroke, in the canvas's pixels
  blank = true;
  #last = null;

  constructor(canvas, onStart, onEnd) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d");
    this.clear();
    canvas.onpointerdown = (event) => {
      if (!event.isPrimary || event.button) return;
      canvas.setPointerCapture(event.pointerId);
      this.blank = false;
      onStart();
      this.#drawTo(event);
    };
    canvas.onpointermove = (event) => {
      if (this.#last && event.isPrimary) this.#drawTo(event);
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      if (!this.#last || !event.isPrimary) return;
      this.#last = null;
      onEnd();
    };
  }

  /** Also ends a stroke that is under way. */
  clear() {
    this.blank = true;
    this.#last = null;
    this.pen.fillStyle = "#fff";
    this.pen.fillRect(0, 0, this.canvas.width, this.canvas.height);
  }

  #drawTo(event) {
    const box = this.canvas.getBoundingClientRect();
    const scale = this.canvas.width / box.width;
    const point = [(event.clientX - box.left) * scale, (event.clientY - box.top) * scale];
    Object.assign(this.pen, { lineWidth: this.width, lineCap: "round", strokeStyle: "#111" });
    this.pen.beginPath();
    this.pen.moveTo(...(this.#last ?? [point[0] + 0.1, point[1]]));
    this.pen.lineTo(...point);
    this.pen.stroke();
    this.#last = point;
  }
}
