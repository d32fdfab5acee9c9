// The list of devices, the group and guests.

import { avatar, nameplate } from "./controls.js";
import { byID, h, isolated, render, spoken } from "./dom.js";
import { brief } from "./format.js";

/** @typedef {import("./types.js").Conversation} Conversation */

const STATES = {
  away: "Away",
  nearby: "Nearby",
  inviting: "Invited…",
  connected: "Connected",
  reconnecting: "Reconnecting…",
};

/**
 * @param {Conversation} conversation
 * @returns {string}
 */
export function stateWords({ kind, state, path, members, protocol, isEncrypted }) {
  if (kind === "group" && state === "connected") return `You and ${members.length} others`;
  if (kind === "group" && state !== "reconnecting") return "Not connected";
  const way = path === "bluetooth" ? "Bluetooth" : path === "relay" && "Relayed";
  const what = kind === "guest" ? "Guest" : protocol && "LocalSend";
  return [what, protocol && !isEncrypted ? "Not encrypted" : STATES[state], way].filter(Boolean).join(" · ");
}

/**
 * @param {Conversation} conversation
 * @returns {boolean}
 */
export function takesFilesNow({ takesFiles, state, isWaitedFor }) {
  return isWaitedFor || (takesFiles && state !== "away");
}

/**
 * @param {Conversation} conversation
 * @returns {boolean}
 */
export function isLinked({ state }) {
  return state === "connected" || state === "reconnecting";
}

/**
 * @param {Conversation[]} conversations
 * @param {string} openID
 */
export function drawDevices(conversations, openID) {
  const names = conversations.map(({ name }) => name);
  const rows = conversations.map((each) =>
    row(each, each.id === openID, names.indexOf(each.name) !== names.lastIndexOf(each.name)),
  );
  render(byID("devices"), rows);
}

/**
 * @param {Conversation} conversation
 * @param {boolean} isOpen
 * @param {boolean} hasNamesake
 * @returns {import("./dom.js").View}
 */
function row(conversation, isOpen, hasNamesake) {
  const { id, state, shortID, warning, unread, lastText, lastTime } = conversation;
  const link = {
    href: `#${encodeURIComponent(id)}`,
    draggable: "false",
    "aria-current": isOpen,
    "data-drop": takesFilesNow(conversation) ? id : undefined,
  };
  const words = h(
    "span.words",
    {},
    h(
      "span.line",
      {},
      nameplate(conversation),
      hasNamesake && shortID && h("code", {}, shortID),
      lastTime !== undefined && h("time", {}, brief(lastTime)),
    ),
    h(
      "span.line",
      {},
      h("span.state", { "data-state": state }, stateWords(conversation)),
      lastText && h("span.last", {}, isolated(lastText)),
      unread > 0 && h("span.badge", {}, unread > 99 ? "99+" : String(unread), spoken(" unread")),
    ),
    warning && h("span.caution", {}, warning),
  );
  return h("li", { key: id }, h("a.device", link, avatar(conversation), words));
}

/**
 * @param {Conversation} [conversation]
 * @returns {string} What follows a name away from its heading, so that nobody passes for a paired device.
 */
export function caveat(conversation) {
  if (conversation?.kind === "guest") return " (guest)";
  if (conversation?.kind !== "device" || (conversation.isPaired && !conversation.warning)) return "";
  return ` (${conversation.warning ?? "not paired"})`;
}
