// The settings dialog.

import { button, toggle } from "./controls.js";
import { confirm, Dialog } from "./dialog.js";
import { h, isolated } from "./dom.js";
import { command, toast } from "./feedback.js";
import { showLinks } from "./links.js";

const dialog = new Dialog();

/** @param {import("./types.js").Overview} overview */
export function updateSettings(overview) {
  if (dialog.isOpen) showSettings(overview);
}

/** @param {import("./types.js").Overview} overview */
export function showSettings({ me, keepsHistory, canKeepHistory, usesLocalSend, folder }) {
  const aboutHistory = canKeepHistory
    ? "Messages stay on this computer after Earshot stops."
    : "History cannot be kept in this run.";
  dialog.show(
    "Settings",
    h(
      "div.settings",
      {},
      toggle("Keep history", aboutHistory, keepsHistory, (isOn) => command("history", { isOn }), !canKeepHistory),
      row("Clear history", "Erases every conversation. Saved files stay.", button("Clear…", askToClear)),
      toggle("LocalSend", "Exchange files and texts with devices that run that app.", usesLocalSend, (isOn) =>
        command("localsend", { isOn }),
      ),
      row("Pair a device", "Compare six digits once, and know it from then on.", button("Wait for a device", pair)),
      row("Connect by link", "For a device that is not listed.", button("Links…", connectByLink)),
      row("Received files go to", h("code", {}, isolated(folder))),
      row("This device", [isolated(me.name), h("br"), h("code", {}, me.id)]),
    ),
  );
}

/**
 * @param {string} title
 * @param {import("./dom.js").Child | import("./dom.js").Child[]} detail
 * @param {import("./dom.js").View} [control]
 * @returns {import("./dom.js").View}
 */
function row(title, detail, control) {
  return h("div.setting", {}, h("p.words", {}, h("strong", {}, title), h("small", {}, detail)), control);
}

function askToClear() {
  const clear = async () => (await command("clear", { all: true })) && toast("History is cleared.");
  confirm("Clear history", ["Every message on this computer will be erased. This cannot be undone."], "Clear", clear);
}

function connectByLink() {
  dialog.close();
  showLinks();
}

function pair() {
  dialog.close();
  command("pair");
}
