// Asks whom the files are for that a file manager has handed over.

import { button, toggle } from "./controls.js";
import { stateWords, takesFilesNow } from "./devices.js";
import { Dialog } from "./dialog.js";
import { h, isolated } from "./dom.js";
import { command } from "./feedback.js";

/** @type {import("./types.js").Overview | undefined} */
let latest;
/** @type {Set<string>} */
let chosen = new Set();
const dialog = new Dialog(() => answer([]));

/** @param {import("./types.js").Overview} overview */
export function drawSelection(overview) {
  if (overview.selection?.id !== latest?.selection?.id) chosen = new Set();
  latest = overview;
  if (!overview.selection) return dialog.close();
  const devices = overview.conversations.filter((each) => each.kind === "device" && takesFilesNow(each));
  const recipients = devices.map(({ id }) => id).filter((id) => chosen.has(id));
  dialog.show(
    "Send with Earshot",
    h("p", {}, isolated(overview.selection.label)),
    devices.length === 0 ? h("p", {}, "No device is nearby or paired yet.") : h("div.settings", {}, devices.map(row)),
    h(
      "div.actions",
      {},
      button("Cancel", () => answer([])),
      button("Send", () => answer(recipients), { style: "primary", isDisabled: recipients.length === 0 }),
    ),
  );
}

/**
 * @param {import("./types.js").Conversation} device
 * @returns {import("./dom.js").View}
 */
function row(device) {
  const { id, name, shortID, isPaired, warning, state } = device;
  const standing = warning ?? (isPaired ? "Paired" : "Not paired");
  const detail = [shortID, standing, state === "away" ? "Gets them when it is back" : stateWords(device)].join(" · ");
  const change = (/** @type {boolean} */ isOn) => {
    if (isOn) chosen.add(id);
    else chosen.delete(id);
    drawSelection(latest);
  };
  // Keyed, so that a device that comes or goes does not put another under the pointer's focus.
  return h("div", { key: id }, toggle(name, detail, chosen.has(id), change));
}

/** @param {string[]} conversations */
async function answer(conversations) {
  const isSent = await command("selection", { selection: latest.selection?.id, conversations });
  if (isSent && conversations.length > 0) location.hash = encodeURIComponent(conversations[0]);
}
