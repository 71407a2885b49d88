// The two things that can be asked about an image. Each has:
//   stroke     the pen's width, in the pad's pixels
//   frameSide  the size to which a frame of the live camera is shrunk
//   show       shows the whole answer for a file, which `live` says is such a frame
//   brief      gives the answer in a few words
import { briefAnswer, showAnswer, showHeat } from "./answer.js";
import { briefLines, showLines } from "./lines.js";

const classify = {
  stroke: 26,
  frameSide: 640,
  async show(api, file, signal, live) {
    showAnswer(await api.send("answer", file, signal));
    if (live) return showHeat({ note: "Press Capture to see this." });
    showHeat({ note: "Working…", waiting: true });
    try {
      showHeat({ url: (await api.send("explain", file, signal)).heat_map });
    } catch (error) {
      if (!signal.aborted) showHeat({ note: error.message });
    }
  },
  brief: async (api, file, signal) => briefAnswer((await api.send("predict", file, signal)).predictions[0]),
};

const read = {
  stroke: 7,
  frameSide: 1280,
  async show(api, file, signal) {
    const { pages } = await api.send("read", file, signal);
    showLines(pages[0].lines, await api.picture(file, signal));
  },
  brief: async (api, file, signal) => briefLines((await api.send("read", file, signal)).pages[0].lines),
};

export const MODES = { classify, read };
