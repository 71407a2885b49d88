const byName = new Intl.Collator(undefined, { numeric: true });

/**
 * The files of a drop or a paste, with those in its folders, as `{file, path}`. It stops looking after `most`.
 * Call it from the event's handler itself, because the browser empties `transfer` afterwards.
 */
export async function droppedFiles(transfer, most = Infinity) {
  const items = [...transfer.items].filter((item) => item.kind === "file");
  const dropped = items.map((item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }));
  const found = [];
  for (const { entry, file } of dropped) {
    if (!entry?.isDirectory) {
      if (file) found.push({ file, path: file.name });
      continue;
    }
    for await (const inside of filesIn(entry)) {
      if (found.length >= most) break;
      found.push(inside);
    }
  }
  return found.slice(0, most);
}

async function* filesIn(folder) {
  for (const entry of await entriesOf(folder)) {
    if (entry.name.startsWith(".")) continue;
    if (entry.isDirectory) {
      yield* filesIn(entry);
    } else {
      const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
      yield { file, path: entry.fullPath.slice(1) };
    }
  }
}

async function entriesOf(folder) {
  const reader = folder.createReader();
  const entries = [];
  for (;;) {
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return entries.sort((one, other) => byName.compare(one.name, other.name));
    entries.push(...batch);
  }
}
