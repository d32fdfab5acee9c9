// Turns what the user picks or drops into a list of paths and files.

/** @typedef {{path: string, file?: File}} Picked A path that ends in "/" is an empty folder. */

/**
 * @param {Iterable<File>} files
 * @returns {Picked[]}
 */
export function fromFiles(files) {
  const unique = uniqueNamer();
  return [...files].map((file) => ({ path: file.webkitRelativePath || unique(file.name), file }));
}

/**
 * Call this during the drop event: the browser empties the transfer afterwards.
 * @param {DataTransfer} transfer
 * @returns {Promise<Picked[]>}
 */
async function fromDrop(transfer) {
  const entries = [...transfer.items].filter(({ kind }) => kind === "file").map((item) => item.webkitGetAsEntry());
  // Something dragged out of another page is a file with no place on a disk.
  if (entries.includes(null)) return fromFiles(transfer.files);
  const unique = uniqueNamer();
  const picked = [];
  for (const entry of entries) await walk(entry, unique(entry.name), picked);
  return picked;
}

/**
 * @param {any} entry A FileSystemEntry.
 * @param {string} path
 * @param {Picked[]} picked
 */
async function walk(entry, path, picked) {
  const read = (start) =>
    new Promise((resolve, reject) => start(resolve, () => reject(new Error(`The browser cannot read ${path}.`))));
  if (entry.isFile) {
    picked.push({ path, file: await read(entry.file.bind(entry)) });
    return;
  }
  const reader = entry.createReader();
  const lengthBefore = picked.length;
  // Each call gives only some of the children.
  for (let batch; (batch = await read(reader.readEntries.bind(reader))).length > 0; ) {
    for (const child of batch) await walk(child, `${path}/${child.name}`, picked);
  }
  if (picked.length === lengthBefore) picked.push({ path: `${path}/` });
}

/**
 * Phones call every photo "image.jpg", and a search can find one name in several folders.
 * @returns {(name: string) => string}
 */
function uniqueNamer() {
  const taken = new Set();
  return (name) => {
    let candidate = name;
    for (let number = 2; taken.has(candidate); number++) candidate = name.replace(/(?!^)(\.[^.]*)?$/, ` (${number})$1`);
    taken.add(candidate);
    return candidate;
  };
}

/**
 * Takes drops on every element that has `data-drop`, and passes on that attribute's value.
 * @param {(target: string, picked: Promise<Picked[]>) => void} onDrop
 */
export function acceptDrops(onDrop) {
  let marked = null;
  const mark = (element) => {
    if (element === marked) return;
    marked?.removeAttribute("data-hovered");
    element?.setAttribute("data-hovered", "");
    marked = element;
  };
  const claim = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return null;
    // Even beside a target, or the browser would leave the page to show the file.
    event.preventDefault();
    const target = event.target.closest("[data-drop]");
    event.dataTransfer.dropEffect = target ? "copy" : "none";
    return target;
  };
  document.ondragenter = document.ondragover = (event) => mark(claim(event));
  document.ondragleave = (event) => void (event.relatedTarget || mark(null));
  document.ondrop = (event) => {
    const target = claim(event);
    mark(null);
    if (target) onDrop(target.dataset.drop, fromDrop(event.dataTransfer));
  };
}
