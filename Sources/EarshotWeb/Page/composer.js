// Where messages are typed and files are chosen.

import { iconButton } from "./controls.js";
import { confirm } from "./dialog.js";
import { byID, h, isolated, render } from "./dom.js";
import { unsentView } from "./entry.js";
import { command, toast } from "./feedback.js";
import { count, size } from "./format.js";
import { fromFiles } from "./picking.js";
import { upload } from "./uploads.js";

/**
 * @typedef {object} Recipient
 * @property {string} [conversation] A guest has only one, and names none.
 * @property {string} name
 * @property {string} [whyNoText] Why text cannot be sent now.
 * @property {boolean} takesFiles
 */

const MOST_TEXT_BYTES = 64 * 1024;
// A line that is taken sooner goes straight to the timeline, with no flicker.
const SLOW_MS = 400;
// Such a keyboard has no Shift-Enter, and its system has no folder picker.
const touchScreen = matchMedia("(pointer: coarse)");

export class Composer {
  /** @type {Recipient | undefined} */
  #recipient;
  #onSend;
  /** Requests made together could overtake each other. */
  #queue = Promise.resolve(true);
  /** @type {Set<{conversation?: string, text: string}>} Lines that the program is slow to take, as on a poor network. */
  #unsent = new Set();

  /** @param {() => void} onSend */
  constructor(onSend) {
    this.#onSend = onSend;
    document.onpaste = (event) => this.#pasted(event);
  }

  /** @param {Recipient | undefined} recipient */
  address(recipient) {
    const isAnother = !this.#recipient || this.#recipient.conversation !== recipient?.conversation;
    this.#recipient = recipient;
    if (!recipient) return;
    this.#draw();
    if (isAnother) this.#setText(drafts.get(recipient));
  }

  focus() {
    this.#field.focus();
  }

  /**
   * @param {string} text
   * @returns {Promise<boolean>} Whether the program took it.
   */
  async send(text) {
    const { conversation, whyNoText } = this.#recipient;
    const isTooLong = new Blob([text]).size > MOST_TEXT_BYTES;
    if (whyNoText || isTooLong) {
      toast(whyNoText ?? `A message can hold ${size(MOST_TEXT_BYTES)}. Send longer text as a file.`, true);
      return false;
    }
    this.#onSend();
    const line = { conversation, text };
    const timer = setTimeout(() => {
      this.#unsent.add(line);
      this.#drawUnsent();
    }, SLOW_MS);
    this.#queue = this.#queue.then(() => command("message", line));
    const isTaken = await this.#queue;
    clearTimeout(timer);
    if (this.#unsent.delete(line)) this.#drawUnsent();
    return isTaken;
  }

  /** @returns {HTMLTextAreaElement} */
  get #field() {
    return /** @type {HTMLTextAreaElement} */ (byID("message"));
  }

  #drawUnsent() {
    const lines = [...this.#unsent].filter(({ conversation }) => conversation === this.#recipient?.conversation);
    const views = lines.map(({ text }) => unsentView(text));
    render(byID("unsent"), views);
  }

  #draw() {
    this.#drawUnsent();
    const { whyNoText, takesFiles } = this.#recipient;
    const onchange = ({ target }) => {
      if (target.files.length > 0) this.#upload(this.#recipient, fromFiles(target.files));
      target.value = "";
    };
    const pick = (name, label, id) => iconButton(name, label, () => byID(id).click(), { isDisabled: !takesFiles });
    render(
      byID("composer"),
      h("input", { id: "files", type: "file", multiple: true, hidden: true, onchange }),
      h("input", { id: "folder", type: "file", webkitdirectory: true, hidden: true, onchange }),
      pick("clip", "Send files", "files"),
      !touchScreen.matches && pick("folder", "Send a folder", "folder"),
      h("textarea", {
        id: "message",
        rows: 1,
        dir: "auto",
        "aria-label": "Message",
        placeholder: "Write a message",
        oninput: () => this.#edited(),
        onkeydown: (event) => this.#pressed(event),
      }),
      iconButton("send", "Send", () => this.#submit(), { style: "primary", isDisabled: Boolean(whyNoText) }),
    );
  }

  /** @param {KeyboardEvent} event */
  #pressed(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || touchScreen.matches) return;
    event.preventDefault();
    this.#submit();
  }

  async #submit() {
    const recipient = this.#recipient;
    const text = this.#field.value;
    this.focus();
    if (!text.trim()) return;
    this.#setText("");
    if (await this.send(text)) return;
    // Nothing typed is lost, even if more was typed or another conversation opened meanwhile.
    const restored = [text, drafts.get(recipient)].filter(Boolean).join("\n");
    drafts.set(recipient, restored);
    if (this.#recipient && this.#recipient.conversation === recipient.conversation) this.#setText(restored);
  }

  /** @param {string} text */
  #setText(text) {
    this.#field.value = text;
    this.#edited();
  }

  #edited() {
    const field = this.#field;
    drafts.set(this.#recipient, field.value);
    field.style.height = "";
    if (field.scrollHeight > field.clientHeight) field.style.height = `${field.scrollHeight}px`;
  }

  /** @param {ClipboardEvent} event */
  #pasted(event) {
    const recipient = this.#recipient;
    const picked = fromFiles(event.clipboardData.files);
    if (picked.length === 0 || !recipient?.takesFiles) return;
    event.preventDefault();
    // Unlike a drop, a paste does not show what it holds.
    const what = picked.length === 1 ? isolated(picked[0].path) : count(picked.length, "file");
    const question = ["Send ", what, " to ", isolated(recipient.name), "?"];
    confirm("Send from the clipboard", question, "Send", () => this.#upload(recipient, picked), "primary");
  }

  /**
   * @param {Recipient} recipient
   * @param {import("./picking.js").Picked[]} picked
   */
  #upload(recipient, picked) {
    this.#onSend();
    upload(recipient, picked);
  }
}

/** Storage may be forbidden or full. Drafts then last only until a reload. */
const drafts = {
  held: new Map(),

  /** @param {Recipient} recipient */
  key: (recipient) => `draft ${recipient.conversation ?? ""}`,

  /**
   * @param {Recipient} recipient
   * @returns {string}
   */
  get(recipient) {
    try {
      return this.held.get(this.key(recipient)) ?? sessionStorage.getItem(this.key(recipient)) ?? "";
    } catch {
      return "";
    }
  },

  /**
   * @param {Recipient} recipient
   * @param {string} text
   */
  set(recipient, text) {
    this.held.set(this.key(recipient), text);
    try {
      sessionStorage.setItem(this.key(recipient), text);
    } catch {
      // `held` has it.
    }
  },
};
