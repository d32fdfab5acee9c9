// A guest's page: give a name, wait to be let in, then one conversation.

import { UNREACHABLE, follow, get, post } from "./api.js";
import { Composer } from "./composer.js";
import { avatar, button, iconButton, nameplate } from "./controls.js";
import { confirm } from "./dialog.js";
import { byID, h, isolated, render, typedInto } from "./dom.js";
import { entryWords } from "./entry.js";
import { announce, banner, command, toast } from "./feedback.js";
import { acceptDrops } from "./picking.js";
import { Timeline } from "./timeline.js";
import { upload } from "./uploads.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./types.js").Entry} Entry */

const AGAIN = "To join again, scan the code on its screen.";
const PASS = "earshot.1.pass";

let hostName = "";
let isChatting = false;
let hasEnded = false;
let newestSeen = 0;
let stopFollowing = () => {};

const timeline = new Timeline({
  isForGuest: ({ direction }) => direction === "incoming",
  retry: ({ text }) => composer.send(text),
  onLoad: acknowledge,
});
const composer = new Composer(() => timeline.showLatest());

/**
 * Shows a card in place of the conversation.
 * @param {Child[]} title
 * @param {...Child} children
 */
function showDoor(title, ...children) {
  byID("conversation").hidden = true;
  byID("door").hidden = false;
  render(byID("step"), h("h1", {}, title), children);
}

/** @param {{path: string, key: string} | null} pass What lets this browser come back as the same guest. */
function keep(pass) {
  try {
    localStorage.setItem(PASS, JSON.stringify(pass));
  } catch {
    // A browser that stores nothing is a guest for this visit alone.
  }
}

/** @returns {{path: string, key: string} | undefined} */
function kept() {
  try {
    return JSON.parse(localStorage.getItem(PASS)) ?? undefined;
  } catch {
    return undefined;
  }
}

/** Someone who scans the code again goes on as the guest that they were. */
async function goHomeOrAskForName() {
  const path = kept()?.path;
  if (path && (await fetch(`${path}api/host`)).ok) location.replace(path);
  else askForName();
}

function askForName() {
  const field = { id: "name", required: true, maxlength: 40, autocomplete: "given-name", enterkeyhint: "go" };
  let isJoining = false;
  const onsubmit = async (event) => {
    event.preventDefault();
    if (isJoining) return;
    isJoining = true;
    try {
      const pass = await post("join", { name: typedInto("name") });
      keep(pass);
      location.replace(pass.path);
    } catch (error) {
      isJoining = false;
      toast(error.message, true);
    }
  };
  showDoor(
    ["Join ", isolated(hostName)],
    h("p", {}, "Chat and exchange files over this network, with nothing to install."),
    h(
      "form.fields",
      { onsubmit },
      h("label", { for: "name" }, "Your name"),
      h("input", field),
      h("button.button.primary", { type: "submit" }, "Ask to join"),
    ),
  );
}

/**
 * @param {string} title
 * @param {string} explanation Follows the host's name.
 */
function end(title, explanation) {
  hasEnded = true;
  if (kept()?.path === location.pathname) keep(null);
  stopFollowing();
  timeline.close();
  composer.address(undefined);
  banner();
  showDoor([title], h("p", {}, isolated(hostName), explanation, " ", AGAIN));
  byID("door").focus();
}

async function leave() {
  // First, or the server's farewell would read as a removal.
  stopFollowing();
  if (await command("leave")) end("You have left", " can no longer write to you.");
  else listen();
}

/** @param {{hostName: string, name: string, state: string}} overview */
function draw({ name, state, ...overview }) {
  hostName = overview.hostName;
  if (state === "declined") return end("Not let in", " declined, or did not answer in time.");
  if (state === "removed") return end("The visit has ended", " removed you.");
  if (state === "waiting") {
    const words = h("span", {}, "Someone at ", isolated(hostName), " has to accept.");
    return showDoor(["Waiting to be let in"], h("p.pending", {}, h("span.spinner"), words));
  }
  byID("door").hidden = true;
  byID("conversation").hidden = false;
  const askToLeave = () => confirm("Leave", ["You will lose this conversation. ", AGAIN], "Leave", leave);
  render(
    byID("heading"),
    avatar({ name: hostName }),
    h("div.words", {}, h("h1", {}, nameplate({ name: hostName })), h("p", {}, h("span", {}, "You are ", isolated(name)))),
    h("div.tools", {}, iconButton("leave", "Leave", askToLeave)),
  );
  composer.address({ name: hostName, takesFiles: true });
  if (isChatting) return;
  isChatting = true;
  timeline.open({});
  byID("conversation").focus();
}

/**
 * Tells the owner what has arrived, which is what its delivered marks mean.
 * @param {Entry[]} entries
 */
function acknowledge(entries) {
  const newest = entries.findLast(({ direction }) => direction === "incoming")?.id ?? 0;
  if (newest <= newestSeen || hasEnded) return;
  newestSeen = newest;
  // The reload that follows a reconnection tries again.
  post("seen", { entry: newest }).catch(() => (newestSeen = 0));
}

/** @param {Entry} entry */
function received(entry) {
  // The upload's own bar shows this already.
  if (entry.transfer && entry.direction === "outgoing" && entry.status === "sending") return;
  timeline.put(entry);
  if (entry.direction === "incoming" && entry.id > newestSeen) announce(entryWords(entry));
  acknowledge([entry]);
}

/** Earshot has been started again, and knows this page only if it has remembered it. */
async function comeBack() {
  try {
    await post(`join?key=${kept()?.key}`);
    listen();
  } catch (error) {
    if (error.message === UNREACHABLE) listen();
    else end("The visit has ended", " no longer knows this page.");
  }
}

function listen() {
  stopFollowing = follow({ overview: draw, entry: received, cleared: () => timeline.reload() }, (link) => {
    if (link === "refused") return comeBack();
    banner(link === "lost" ? "Reconnecting… Check that you are on the same network, and that Earshot runs and lets phones join." : undefined);
    if (link === "open") timeline.reload();
  });
}

acceptDrops((_, picked) => upload({ name: hostName }, picked));
try {
  const host = await get("host");
  hostName = host.name;
  document.title = `Earshot on ${hostName}`;
  if (host.joined) listen();
  else if (host.remembered) comeBack();
  else await goHomeOrAskForName();
} catch (error) {
  showDoor(["Cannot join"], h("p", {}, error.message), button("Try again", () => location.reload()));
}
