// What waits to be delivered, and what has failed.

import { button } from "./controls.js";
import { Dialog } from "./dialog.js";
import { byID, h, isolated, render } from "./dom.js";
import { command } from "./feedback.js";
import { brief } from "./format.js";
import { retry } from "./localsend.js";

/** @typedef {import("./types.js").Job} Job */

const STATES = { waiting: "Waiting", sending: "Sending…", failed: "Failed" };
const dialog = new Dialog();

/** @param {Job[]} jobs */
export function drawOutbox(jobs) {
  // A job that goes at once is not worth a button that comes and goes.
  const held = jobs.filter(({ problem }) => problem);
  const label = `Outbox (${jobs.length})`;
  render(byID("outbox"), held.length > 0 && button(label, () => show(jobs), { icon: "clock" }));
  if (dialog.isOpen) show(jobs);
}

/** @param {Job[]} jobs */
function show(jobs) {
  dialog.show("Outbox", jobs.length === 0 ? h("p", {}, "Nothing is waiting.") : h("div.settings", {}, jobs.map(row)));
}

/**
 * @param {Job} job
 * @returns {import("./dom.js").View}
 */
function row(job) {
  const { id, peer, state, queued, label, problem } = job;
  return h(
    "div.setting",
    { key: id, role: "group", "aria-label": `${label} for ${peer.name}` },
    h(
      "p.words",
      {},
      h("strong", {}, isolated(label)),
      h("small", {}, "For ", isolated(peer.name), ` · ${brief(queued)} · ${STATES[state]}`),
      problem && h("small", {}, problem),
    ),
    state !== "sending" && button("Retry", () => retry(job)),
    button("Cancel", () => command("discard", { job: id })),
  );
}
