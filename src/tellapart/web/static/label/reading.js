// Having the server read the folder, at the start and after images are added.
import { $, call, counted } from "../common.js";
import { desk } from "./desk.js";
import { follow, showNotes } from "./jobs.js";

let reading = null;
let wanted = false; // another look at the folder

/** Ends when the server has taken in every added image. With `again`, it first looks at the folder anew. */
export function readFolder(again) {
  wanted ||= again;
  reading ??= read().finally(() => {
    reading = null;
    $("reading").hidden = true;
  });
  return reading;
}

async function read() {
  $("reading").hidden = false;
  let job;
  do {
    if (wanted || job) {
      wanted = false;
      await call("start", {});
    }
    job = await follow("start", "reading-job");
  } while (wanted || job.has_unread_files);

  desk.hasImages = job.has_images;
  $("folder").textContent = job.folder;
  const unread = job.skipped.map(({ source, reason }) => `${source}: ${reason}`);
  if (job.skipped_count) unread.unshift(`Skipped ${counted(job.skipped_count, "file")}:`);
  showNotes("notes", [...job.notes, ...unread]);
  if (job.problem) throw new Error(job.problem);
}
