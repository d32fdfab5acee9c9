// One line of a conversation: a message, a transfer or a note.

import { button, iconButton, Meter } from "./controls.js";
import { h, isolated, spoken } from "./dom.js";
import { copy } from "./feedback.js";
import { clock, count, size } from "./format.js";
import { icon } from "./icons.js";
import { withLinks } from "./linkify.js";

/** @typedef {import("./dom.js").View} View */
/** @typedef {import("./types.js").Entry} Entry */
/**
 * @typedef {object} EntryOptions
 * @property {(entry: Entry) => boolean} isForGuest Whether its files wait for a guest to download them.
 * @property {(entry: Entry) => unknown} retry
 * @property {(entry: Entry) => unknown} [cancel]
 * @property {(entry: Entry) => unknown} [remove]
 */

const FILM = /\.(mp4|m4v|mov|webm)$/i;
const UNDER_WAY = ["queued", "waiting", "sending"];
const MOST_PICTURES = 4;
const MOST_ITEMS_UNFOLDED = 5;
/** @type {Record<Entry["status"], [import("./icons.js").IconName, string]>} */
const MARKS = {
  queued: ["clock", "In the outbox"],
  waiting: ["clock", "Waiting"],
  sending: ["clock", "Sending"],
  delivered: ["check", "Delivered"],
  failed: ["alert", "Failed"],
  cancelled: ["close", "Cancelled"],
};

/** @type {Map<number, Meter>} */
const meters = new Map();

/**
 * @param {Entry} entry
 * @param {{startsRun: boolean, showsSender: boolean}} place
 * @param {EntryOptions} options
 * @returns {View}
 */
export function entryView(entry, { startsRun, showsSender }, options) {
  // A note is an English sentence, even if it starts with a name that is written from the right.
  if (entry.direction === "note") return h("li.note", { key: entry.id }, entry.text);
  const isIncoming = entry.direction === "incoming";
  // Between one download and the next, nothing is moving.
  if (entry.transfer && entry.status === "sending" && options.isForGuest(entry)) entry = { ...entry, status: "waiting" };
  return h(
    "li.entry",
    { key: entry.id, class: `${entry.direction} ${entry.status}${startsRun ? " first" : ""}` },
    isIncoming && showsSender && startsRun
      ? h("span.sender", {}, isolated(entry.sender))
      : spoken(`${isIncoming ? entry.sender : "You"}:`),
    h(
      "div.entry-line",
      {},
      entry.transfer
        ? card(entry, options)
        : h("div.bubble", {}, h("p", { dir: "auto" }, withLinks(entry.text)), stamp(entry)),
      tools(entry, options),
    ),
    entry.deliveredTo?.length > 0 && recipients(entry),
    (entry.status === "failed" || entry.problem) && failure(entry, options),
  );
}

/**
 * @param {Entry} entry
 * @param {EntryOptions} options
 * @returns {View}
 */
function tools(entry, { remove }) {
  const isOver = !UNDER_WAY.includes(entry.status);
  return h(
    "span.entry-tools",
    {},
    !entry.transfer && iconButton("copy", "Copy message", () => copy(entry.text, "Copied.")),
    remove && isOver && iconButton("trash", "Delete message", () => remove(entry)),
  );
}

/**
 * @param {string} text A line that has not reached the program, and so is no entry yet.
 * @returns {View}
 */
export function unsentView(text) {
  const bubble = h("div.bubble", {}, h("p", { dir: "auto" }, text), h("span.stamp", {}, mark("sending")));
  return h("li.entry.outgoing", {}, bubble);
}

/**
 * @param {Entry} entry
 * @param {string} [caveat] Follows the sender's name.
 * @returns {string} What a screen reader says when it arrives.
 */
export function entryWords(entry, caveat = "") {
  if (entry.direction === "note") return entry.text;
  return `${entry.sender}${caveat}: ${entry.transfer ? count(entry.transfer.fileCount, "file") : entry.text}`;
}

/**
 * @param {Entry} entry
 * @returns {View}
 */
function stamp(entry) {
  return h(
    "span.stamp",
    {},
    h("time", { datetime: new Date(entry.time).toISOString() }, clock(entry.time)),
    entry.direction === "outgoing" && mark(entry.status),
  );
}

/**
 * @param {Entry["status"]} status
 * @returns {View}
 */
function mark(status) {
  const [name, label] = MARKS[status];
  return h("span", { role: "img", "aria-label": label, title: label }, icon(name));
}

/**
 * @param {Entry} entry A line to the group.
 * @returns {View}
 */
function recipients({ deliveredTo = [], status }) {
  const names = deliveredTo.flatMap((name, index) => [index > 0 && ", ", isolated(name)]);
  return h("p.recipients", {}, status === "failed" ? "Delivered only to " : "Delivered to ", names);
}

/**
 * @param {Entry} entry
 * @param {EntryOptions} options
 * @returns {View}
 */
function failure(entry, { retry, cancel }) {
  const isQueued = entry.status === "queued";
  const canRetry = entry.job || (entry.direction === "outgoing" && entry.status === "failed" && !entry.transfer);
  return h(
    "p.failure",
    {},
    isQueued ? "Waits in the outbox." : isolated(entry.problem ?? "This did not arrive."),
    canRetry && button("Retry", () => retry(entry), { style: "link" }),
    isQueued && !entry.transfer && button("Cancel", () => cancel(entry), { style: "link" }),
  );
}

/**
 * @param {Entry} entry
 * @param {EntryOptions} options
 * @returns {View}
 */
function card(entry, options) {
  const { items, itemCount, fileCount, total } = entry.transfer;
  const listed = items.map((item, index) => ({ ...item, url: `api/files/${entry.id}/${index}` }));
  // An offer has only names, but with one item the totals say the rest.
  if (itemCount === 1 && listed.length === 1) {
    listed[0].isFolder ||= fileCount !== 1;
    listed[0].size ??= total;
  }
  const pictures = listed.filter((item) => item.isPicture && item.canDownload).slice(0, MOST_PICTURES);
  const films = listed.filter((item) => item.canDownload && FILM.test(item.name)).slice(0, 1);
  // What goes out lies only in a passing copy, which is no place to point the sender to.
  const passing = entry.direction === "outgoing" ? { path: undefined, canDownload: false } : {};
  const rows = listed.map((item) => itemRow({ ...item, ...passing }));
  if (itemCount > items.length) rows.push(h("li.rest", {}, `and ${count(itemCount - items.length, "other")}`));
  const folded = rows.splice(MOST_ITEMS_UNFOLDED);
  const canCancel = options.cancel && UNDER_WAY.includes(entry.status);
  const isDownload = entry.direction === "incoming" && options.isForGuest(entry);
  const canPack = isDownload && fileCount > 1 && items.some(({ canDownload }) => canDownload);
  return h(
    "div.card",
    {},
    pictures.length > 0 && h("div.pictures", {}, pictures.map(picture)),
    films.map(film),
    entry.text && h("p.caption", {}, isolated(entry.text)),
    h("ul.items", {}, rows),
    folded.length > 0 &&
      h("details", {}, h("summary", {}, `${itemCount - MOST_ITEMS_UNFOLDED} more`), h("ul.items", {}, folded)),
    canPack && h("a.button", { href: `api/files/${entry.id}/all`, download: "" }, icon("download"), "Download all"),
    progress(entry),
    h(
      "div.outcome",
      {},
      h("small", {}, outcome(entry, options)),
      canCancel && button("Cancel", () => options.cancel(entry), { style: "link" }),
      stamp(entry),
    ),
  );
}

/**
 * @param {Entry} entry
 * @returns {View | undefined}
 */
function progress({ id, status, transfer }) {
  if (status !== "sending") return void meters.delete(id);
  if (!meters.has(id)) meters.set(id, new Meter());
  return meters.get(id).view("Transfer", transfer.bytes, transfer.total);
}

/**
 * @param {Entry} entry
 * @param {EntryOptions} options
 * @returns {string}
 */
function outcome(entry, { isForGuest }) {
  const { fileCount, itemCount, bytes, total } = entry.transfer;
  const isOutgoing = entry.direction === "outgoing";
  const download = bytes > 0 ? "Partly downloaded" : "Not downloaded yet";
  const words = {
    queued: "Not sent yet",
    waiting: isForGuest(entry) ? download : "Waiting for an answer",
    sending: isOutgoing ? "Sending…" : "Receiving…",
    delivered: isForGuest(entry) ? "Downloaded" : isOutgoing ? "Sent" : "Received",
    failed: "Failed",
    cancelled: "Cancelled",
  }[entry.status];
  if (itemCount > 1) return `${count(fileCount, "file")}, ${size(total)} · ${words}`;
  return fileCount === 1 ? words : `${count(fileCount, "file")} · ${words}`;
}

/**
 * @param {import("./types.js").Item & {url: string}} item
 * @returns {View}
 */
function itemRow({ name, size: bytes, isFolder, isPicture, canDownload, path, url }) {
  const details = [isFolder && "Folder", bytes !== undefined && size(bytes)].filter(Boolean).join(" · ");
  const folder = path?.slice(0, path.lastIndexOf("/")).split("/").at(-1);
  const link = { href: url, download: name, "aria-label": `Download ${name}`, title: "Download" };
  return h(
    "li",
    {},
    h("span.tile", {}, icon(isFolder ? "folder" : isPicture ? "picture" : "file")),
    h(
      "span.words",
      { title: path },
      h("strong", {}, isolated(name)),
      h("small", {}, details, folder && [details ? " · in " : "In ", isolated(folder)]),
    ),
    canDownload && h("a.round", link, icon("download")),
  );
}

/**
 * @param {{name: string, url: string}} item
 * @returns {View}
 */
function picture({ name, url }) {
  // A file may be damaged, or gone by now. Its row is enough then.
  const onerror = (event) => (event.target.parentElement.hidden = true);
  const preview = `${url}?preview`;
  const image = h("img", { alt: name, loading: "lazy", onerror, src: preview });
  return h("a", { key: url, href: preview, target: "_blank", rel: "noreferrer" }, image);
}

/**
 * @param {{name: string, url: string}} item
 * @returns {View}
 */
function film({ name, url }) {
  // The browser may not know its format.
  const onerror = (event) => (event.target.hidden = true);
  const playing = { controls: "", playsinline: "", preload: "metadata" };
  return h("video", { key: url, "aria-label": name, ...playing, onerror, src: `${url}?preview` });
}
