import { $, counted } from "./common.js";
import { mountTryPanel } from "./try/panel.js";

const panel = await mountTryPanel($("try"), "./");
const health = await panel.refresh();
if (health) $("model").textContent = `${health.model} · ${counted(health.classes.length, "class", "classes")}`;
