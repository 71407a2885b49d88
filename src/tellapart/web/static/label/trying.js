// The Try view: the panel that `serve` has too, and the model to download.
import { $, counted } from "../common.js";
import { mountTryPanel } from "../try/panel.js";
import { open } from "./desk.js";

const panel = await mountTryPanel($("try"), "try/");

async function show() {
  const health = await panel.refresh();
  $("model-name").textContent = health
    ? `${health.model}: ${counted(health.classes.length, "class", "classes")}`
    : "There is no model to try yet.";
  $("download").hidden = $("try").hidden = !health;
  $("back-to-train").hidden = Boolean(health);
}

export const tryView = { show, leave: () => panel.pause() };

$("back-to-train").onclick = () => open("train");
