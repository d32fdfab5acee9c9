// Searching the history of all conversations.

import { get } from "./api.js";
import { Dialog } from "./dialog.js";
import { byID, h, isolated, typedInto } from "./dom.js";
import { caveat } from "./devices.js";
import { toast } from "./feedback.js";
import { brief, count } from "./format.js";
import { withLinks } from "./linkify.js";

/** @typedef {import("./types.js").Entry} Entry */

const LONGEST_EXCERPT = 400;

/** @param {(id: string) => import("./types.js").Conversation | undefined} find */
export function showSearch(find) {
  const dialog = new Dialog();
  let isSearching = false;

  /** One at a time, and then again if more has been typed. */
  async function search() {
    if (isSearching) return;
    isSearching = true;
    const words = typedInto("words");
    const found = words ? await get("search", { words }).catch((error) => void toast(error.message, true)) : undefined;
    isSearching = false;
    if (!dialog.isOpen) return;
    draw(found, words);
    if (typedInto("words") !== words) search();
  }

  /**
   * @param {{entries: Entry[], hasMore: boolean}} [found]
   * @param {string} [words]
   */
  function draw(found, words = "") {
    const tally = found && `${found.hasMore ? "The latest " : ""}${count(found.entries.length, "result")}`;
    const row = (/** @type {Entry} */ { id, conversation, time, sender, text, transfer }) =>
      h(
        "li",
        { key: id },
        h(
          "a",
          { href: `#${encodeURIComponent(conversation)}`, onclick: () => dialog.close() },
          isolated(find(conversation)?.name ?? sender),
          `${caveat(find(conversation))} · ${brief(time)}`,
        ),
        h("p", { dir: "auto" }, transfer ? isolated(transfer.items.map(({ name }) => name).join(", ")) : excerpt(text, words)),
      );
    dialog.show(
      "Search",
      h("div.fields", {}, h("input", { id: "words", type: "search", "aria-label": "Words", oninput: search })),
      h("p", { role: "status" }, tally ?? "Type words from a message, or a file's name."),
      h("ol.results", {}, [...(found?.entries ?? [])].reverse().map(row)),
    );
  }

  draw();
  byID("words").focus();
}

/**
 * A link that was cut would lead elsewhere, so only a whole text has any.
 * @param {string} text
 * @param {string} words
 * @returns {import("./dom.js").Child[]}
 */
function excerpt(text, words) {
  if (text.length <= LONGEST_EXCERPT) return withLinks(text);
  const start = Math.max(0, text.toLowerCase().indexOf(words.toLowerCase().split(/\s/)[0]) - LONGEST_EXCERPT / 4);
  return [`${start > 0 ? "…" : ""}${text.slice(start, start + LONGEST_EXCERPT)}…`];
}
