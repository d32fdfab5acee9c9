// The owner's page. It holds the latest overview and redraws from it; the URL names the open conversation.

import { follow } from "./api.js";
import { Composer } from "./composer.js";
import { button, iconButton, toggle } from "./controls.js";
import { caveat, drawDevices, stateWords, takesFilesNow } from "./devices.js";
import { confirm } from "./dialog.js";
import { updateDoctor } from "./doctor.js";
import { byID, h, isolated, render } from "./dom.js";
import { entryWords } from "./entry.js";
import { announce, banner, command, toast } from "./feedback.js";
import { closeGuestLink, showGuestLink, updateGuestLink } from "./guestlink.js";
import { drawHeading, showLinks, whyNoText } from "./heading.js";
import { icon } from "./icons.js";
import { retry } from "./localsend.js";
import { drawOutbox } from "./outbox.js";
import { drawPairing } from "./pairing.js";
import { acceptDrops } from "./picking.js";
import { Prompts } from "./prompts.js";
import { showSearch } from "./search.js";
import { drawSelection } from "./selection.js";
import { showSettings, updateSettings } from "./settings.js";
import { Timeline } from "./timeline.js";
import { upload } from "./uploads.js";

/** @typedef {import("./types.js").Conversation} Conversation */

const STOPPED = "Earshot has stopped. Run “earshot ui” again, and open the link that it gives.";

/** @type {import("./types.js").Overview | undefined} */
let overview;
/** @type {Conversation | undefined} */
let open;
/** @type {import("./types.js").Prompt | undefined} Accepted, and its conversation is still to be opened. */
let accepted;
let newestEntry = 0;

const timeline = new Timeline({
  isForGuest: ({ direction }) => direction === "outgoing" && open?.kind === "guest",
  retry: ({ text, job }) => (job ? retry(overview.outbox.find(({ id }) => id === job)) : composer.send(text)),
  cancel: ({ id }) => command("cancel", { entry: id }),
  remove: ({ id }) => {
    const words = ["It will be erased from this device's history. Saved files stay."];
    confirm("Delete message", words, "Delete", () => command("delete", { entry: id }));
  },
});
const composer = new Composer(() => timeline.showLatest());
const prompts = new Prompts(focusPane, (prompt) => {
  if (prompt.kind === "pair") return;
  if (prompt.kind === "guest") closeGuestLink();
  accepted = prompt;
  openAccepted();
});

/**
 * @param {string} id
 * @returns {Conversation | undefined}
 */
function find(id) {
  return overview?.conversations.find((each) => each.id === id);
}

/** @param {string} id */
function go(id) {
  location.hash = encodeURIComponent(id);
}

function openAccepted() {
  if (!accepted) return;
  const { kind, name, shortID } = accepted;
  const conversation = overview.conversations.findLast((each) =>
    kind === "guest" ? each.kind === "guest" && each.name === name && each.state !== "away" : each.shortID === shortID,
  );
  if (!conversation) return;
  accepted = undefined;
  go(conversation.id);
}

function draw() {
  if (!overview) return;
  const { conversations, me } = overview;
  const previous = open;
  open = conversations.find(({ id }) => `#${encodeURIComponent(id)}` === location.hash);
  const unread = conversations.reduce((sum, each) => sum + each.unread, overview.prompts.length);
  document.title = `${unread > 0 ? `(${unread}) ` : ""}Earshot on ${me.name}`;
  drawSidebar();
  drawConversation(previous);
  updateDoctor(!conversations.some(({ kind, state }) => kind === "device" && state !== "away"));
  prompts.update(overview.prompts);
  drawPairing(overview.pairing);
  updateGuestLink(overview);
  updateSettings(overview);
  drawOutbox(overview.outbox);
  drawSelection(overview);
}

function drawSidebar() {
  const { me, isVisible, conversations } = overview;
  render(byID("me"), isolated(me.name), h("code", {}, me.shortID));
  const search = iconButton("search", "Search", () => showSearch(find));
  render(byID("menu"), search, iconButton("settings", "Settings", () => showSettings(overview)));
  const hidden = overview.isListedByAnotherProgram
    ? "Another Earshot program on this computer still shows it"
    : "Hidden from all but paired and connected devices";
  const reach = isVisible ? "Nearby devices can see this one" : hidden;
  render(byID("visibility"), toggle("Discoverable", reach, isVisible, (isOn) => command("visibility", { isOn })));
  render(byID("phones"), button("Add a phone", showGuestLink, { icon: "phone" }));
  drawDevices(conversations, open?.id);
}

/** @param {Conversation | undefined} previous */
function drawConversation(previous) {
  const pane = byID("conversation");
  pane.hidden = !open;
  byID("welcome").hidden = Boolean(open);
  byID("app").classList.toggle("conversing", Boolean(open));
  if (!open) {
    timeline.close();
    composer.address(undefined);
    return;
  }
  const { id, kind, name, state, unread } = open;
  const takesFiles = takesFilesNow(open);
  if (takesFiles) pane.dataset.drop = id;
  else delete pane.dataset.drop;
  drawHeading(open, overview.conversations, focusPane);
  composer.address({ conversation: id, name, whyNoText: whyNoText(open), takesFiles });
  if (id !== previous?.id) timeline.open({ conversation: id, showsSenders: kind === "group" });
  else if (state !== previous.state) announce(`${name}: ${stateWords(open)}`);
  if (unread > 0 && !document.hidden) command("read", { conversation: id });
}

function navigated() {
  const left = byID("devices").querySelector("[aria-current=true]");
  accepted = undefined;
  draw();
  if (!open && left instanceof HTMLElement) left.focus();
  else focusPane();
}

/** On a touch screen, focus in the field would cover the conversation with a keyboard. */
function focusPane() {
  if (!open) byID("sidebar").focus();
  else if (matchMedia("(pointer: coarse)").matches) byID("conversation").focus();
  else composer.focus();
}

/** @param {import("./types.js").Entry} entry */
function received(entry) {
  if (entry.conversation === open?.id) timeline.put(entry);
  if (entry.status === "failed") announce(`Failed: ${entry.problem ?? entryWords(entry)}`);
  else if (entry.id > newestEntry && entry.direction !== "outgoing") announce(entryWords(entry, caveat(find(entry.conversation))));
  newestEntry = Math.max(newestEntry, entry.id);
}

/** @param {"open" | "lost" | "refused"} link */
function linkChanged(link) {
  banner(link === "open" ? undefined : STOPPED);
  byID("app").classList.toggle("stopped", link !== "open");
  if (link === "open") {
    timeline.reload();
  } else if (overview) {
    // Nobody is there to take an answer.
    overview = { ...overview, prompts: [], pairing: undefined };
    prompts.update([]);
    drawPairing(undefined);
  }
}

for (const tile of document.querySelectorAll("[data-icon]")) {
  render(tile, icon(/** @type {import("./icons.js").IconName} */ (tile.getAttribute("data-icon"))));
}
window.onhashchange = navigated;
document.addEventListener("visibilitychange", draw);
acceptDrops((id, picked) => {
  go(id);
  upload({ conversation: id, name: find(id).name }, picked);
});
follow(
  {
    overview(latest) {
      overview = latest;
      draw();
      openAccepted();
    },
    entry: received,
    cleared: () => timeline.reload(),
    links: showLinks,
    notice: ({ text, isProblem }) => toast(text, isProblem),
  },
  linkChanged,
);
