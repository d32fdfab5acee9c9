// What surrounds the open conversation: who it is with, and what can be done about that.

import { avatar, button, iconButton, nameplate, warning } from "./controls.js";
import { isLinked, stateWords, takesFilesNow } from "./devices.js";
import { confirm } from "./dialog.js";
import { byID, h, isolated, render } from "./dom.js";
import { command } from "./feedback.js";
import { icon } from "./icons.js";
import { askToTrust } from "./localsend.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./types.js").Conversation} Conversation */

/**
 * How each connected device's link is doing, by its conversation.
 * @type {Record<string, string>}
 */
let links = {};

/**
 * Changes only those words, so that the heading's buttons keep the focus.
 * @param {Record<string, string>} latest
 */
export function showLinks(latest) {
  links = latest;
  const words = document.getElementById("link");
  if (words) words.textContent = links[words.dataset.conversation ?? ""] ?? "";
}

/**
 * @param {Conversation} conversation
 * @param {Conversation[]} all
 * @param {() => void} moveOn Takes the focus from a button that is about to go.
 */
export function drawHeading(conversation, all, moveOn) {
  const { id, kind, state, shortID, members } = conversation;
  const status = kind === "group" && state === "connected" ? ["You, ", ...listed(members)] : stateWords(conversation);
  render(
    byID("heading"),
    h("a.round.back", { href: "#", "aria-label": "Back to devices" }, icon("back")),
    avatar(conversation),
    h(
      "div.words",
      {},
      h("h2", {}, nameplate(conversation)),
      h(
        "p",
        {},
        h("span.state", { "data-state": state }, status),
        shortID && h("code", {}, shortID),
        kind === "device" && isLinked(conversation) && h("span", { id: "link", "data-conversation": id }, links[id]),
      ),
    ),
    h("div.tools", {}, tools(conversation)),
  );
  render(byID("caution"), warning(conversation.warning));
  render(byID("callout"), callout(conversation, all, moveOn));
}

/**
 * @param {Conversation} conversation
 * @returns {string | undefined}
 */
export function whyNoText(conversation) {
  const { kind, state, takesChat } = conversation;
  if (isLinked(conversation) || conversation.isWaitedFor || (conversation.takesText && state !== "away")) return undefined;
  if (conversation.protocol) return "This device has encryption switched off. Switch it on in its LocalSend.";
  if (kind === "group") return "The group needs two or more connected devices.";
  if (kind === "guest") return conversation.isRemembered ? "This guest is not here now." : "This is a guest no more.";
  if (state === "away") return "This device is out of earshot, or not discoverable.";
  if (state === "inviting") return "Waiting for the other device to accept…";
  return takesChat ? "Invite this device to start chatting." : "This device does not chat at the moment.";
}

/**
 * @param {string[]} names
 * @returns {Child[]}
 */
function listed(names) {
  return names.flatMap((name, index) => [index > 0 && ", ", isolated(name)]);
}

/**
 * @param {Conversation} conversation
 * @returns {Child[]}
 */
function tools(conversation) {
  const { id, kind, name, state, isPaired, protocol, isEncrypted } = conversation;
  const run = (route) => () => command(route, { conversation: id });
  const ask = (title, before, after, verb, route) => () =>
    confirm(title, [before, isolated(name), after], verb, run(route));
  const forget = ask("Forget pairing", "This also disconnects ", ". To pair again, compare digits.", "Forget", "forget");
  const remove = ask("Remove guest", "To come back, ", " will have to ask again.", "Remove", "disconnect");
  const clear = ask("Clear conversation", "Your messages with ", " will be erased. Saved files stay.", "Clear", "clear");
  return [
    protocol && !isPaired && isEncrypted && button("Trust", () => askToTrust(conversation), { icon: "shield" }),
    kind === "device" && !protocol && !isPaired && state !== "away" && button("Pair", run("pair"), { icon: "shield" }),
    kind === "device" && isPaired && iconButton("unpair", "Forget pairing", forget),
    kind === "device" && isLinked(conversation) && iconButton("leave", "Disconnect", run("disconnect")),
    kind === "guest" && conversation.isRemembered && iconButton("leave", "Remove guest", remove),
    iconButton("trash", "Clear conversation", clear),
  ];
}

/**
 * @param {Conversation} conversation
 * @param {Conversation[]} all
 * @param {() => void} moveOn
 * @returns {Child}
 */
function callout(conversation, all, moveOn) {
  const { id, kind, state, takesChat } = conversation;
  if (state === "connected") return undefined;
  const isWritable = whyNoText(conversation) === undefined;
  if (isWritable && conversation.protocol) return undefined;
  if (isWritable && state === "away") {
    const words = [h("strong", {}, isolated(conversation.name), " is away."), h("small", {}, "What you send waits in the outbox.")];
    return h("div.callout", {}, h("p.words", {}, words));
  }
  const isInvitable = kind === "device" && state === "nearby" && takesChat;
  const others = all.filter((each) => each.kind === "device" && isLinked(each)).map(({ name }) => name);
  let detail;
  if (state === "reconnecting") detail = "What you send now is delivered if the link comes back.";
  else if (isInvitable && others.length > 0) detail = ["It will join one group with you and ", ...listed(others), "."];
  else if (isWritable && isInvitable) detail = "Invite it to chat in a group.";
  else if (takesFilesNow(conversation) && !isWritable) detail = "Files need no invitation: drop them here.";
  const ready = state === "inviting" ? "Waiting for the other device to accept…" : "Paired devices need no invitation.";
  const title = whyNoText(conversation) ?? (state === "reconnecting" ? "Reconnecting…" : ready);
  const run = (route) => () => {
    moveOn();
    command(route, { conversation: id });
  };
  return h(
    "div.callout",
    {},
    (state === "inviting" || state === "reconnecting") && h("span.spinner"),
    h("p.words", {}, h("strong", {}, title), detail && h("small", {}, detail)),
    isInvitable && button("Invite", run("invite"), { style: isWritable ? undefined : "primary", icon: "chat" }),
    state === "inviting" && button("Withdraw", run("disconnect")),
  );
}
