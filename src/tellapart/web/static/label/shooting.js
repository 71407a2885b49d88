// Taking photos: one for a click, and a burst for as long as the button is held.
import { Camera } from "../camera.js";
import { $ } from "../common.js";
import { report } from "./desk.js";
import { pause } from "./jobs.js";

const LONGEST_SIDE = 960; // several times what a model sees
const HOLD_MILLISECONDS = 500; // before a press becomes a burst
const GAP_MILLISECONDS = 250;
const MOST_IN_BURST = 100;

const camera = new Camera($("camera"));
let held = false;
let shooting = false;

export function stopCamera() {
  camera.stop();
  $("studio").hidden = $("camera-advice").hidden = true;
  $("use-camera").textContent = "Use the camera";
}

async function toggleCamera() {
  if (!Camera.available) return $("capture").click(); // a phone then offers its own camera
  if (!$("studio").hidden) return stopCamera();
  $("studio").hidden = $("camera-advice").hidden = false;
  $("shoot").disabled = true;
  $("use-camera").textContent = "Turn the camera off";
  await camera.start().catch((error) => {
    stopCamera();
    report(error);
  });
  $("shoot").disabled = false;
  $("camera-advice").scrollIntoView({ block: "nearest" });
}

async function burst() {
  // By a name of this form, `train` keeps a burst on one side of its split, wherever the files go.
  const scene = `scene-${new Date().toISOString().replaceAll(/\D/g, "")}`;
  const photos = [];
  do {
    const frame = await camera.frame(LONGEST_SIDE);
    photos.push(new File([frame], `${scene}-${photos.length + 1}.jpg`));
    $("shoot").textContent = `Taken: ${photos.length}`;
    if (held) await pause(photos.length === 1 ? HOLD_MILLISECONDS : GAP_MILLISECONDS);
  } while (held && camera.running && photos.length < MOST_IN_BURST);
  $("shoot").textContent = "Take a photo";
  return photos;
}

/** `onPhotos` gets each burst's files. */
export function listenToCamera(onPhotos) {
  async function shoot() {
    if (shooting || !camera.running) return;
    shooting = true;
    onPhotos(await burst().finally(() => (shooting = false)));
  }
  $("use-camera").onclick = toggleCamera;
  $("shoot").onpointerdown = ({ button }) => {
    held = button === 0;
    if (held) shoot();
  };
  $("shoot").onpointerup = $("shoot").onpointerleave = $("shoot").onpointercancel = () => (held = false);
  $("shoot").onclick = ({ detail }) => detail === 0 && shoot(); // by keyboard
  $("shoot").oncontextmenu = (event) => event.preventDefault(); // a long touch would open it
}
