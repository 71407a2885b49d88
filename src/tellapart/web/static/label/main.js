import { $, showProblem } from "../common.js";
import { addView } from "./adding.js";
import { askView } from "./asking.js";
import { browseView } from "./browsing.js";
import { desk, open, report, undo, update, views } from "./desk.js";
import { onKey } from "./keys.js";
import { readFolder } from "./reading.js";
import { followTraining, trainView } from "./training.js";
import { tryView } from "./trying.js";

Object.assign(views, { add: addView, label: askView, browse: browseView, train: trainView, try: tryView });
for (const name of Object.keys(views)) $(`to-${name}`).onclick = () => open(name);
$("undo").onclick = undo;
onkeydown = onKey;

const problem = await readFolder(false).catch((error) => error.message);
const asked = location.hash.slice(1);
const usual = Object.hasOwn(views, asked) ? asked : "label";
$("views").hidden = false;
await open(desk.hasImages ? usual : "add");
if (problem) showProblem(problem);

document.onvisibilitychange = () => void (document.hidden || update()); // another tab may have answered
followTraining().catch(report);
