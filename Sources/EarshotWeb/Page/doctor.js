// Says why the list is empty.

import { get } from "./api.js";
import { button } from "./controls.js";
import { byID, h, render } from "./dom.js";
import { showLinks } from "./links.js";

// Devices usually turn up by then, and spare the network a diagnosis.
const PATIENCE_MS = 1500;

/** The present spell with no device nearby. An answer that outlives its spell is dropped. */
let spell;

/** @param {boolean} isAlone */
export function updateDoctor(isAlone) {
  if (isAlone === Boolean(spell)) return;
  clearTimeout(spell?.timer);
  spell = isAlone ? { timer: setTimeout(examine, PATIENCE_MS), isBusy: true } : undefined;
  draw();
}

async function examine() {
  const own = spell;
  own.isBusy = true;
  draw();
  own.findings = await get("diagnosis").catch((error) => ({ explanation: error.message, interfaces: [] }));
  own.isBusy = false;
  draw();
}

function draw() {
  const region = byID("doctor");
  region.hidden = !spell;
  if (!spell) return render(region);
  const { findings, isBusy } = spell;
  render(
    region,
    h("h3", {}, isBusy && h("span.spinner"), findings ? "No device is nearby" : "Looking for devices…"),
    h(
      "div",
      { role: "status" },
      h("p", {}, findings?.explanation ?? "Start Earshot on another computer on this network."),
      findings?.advice && h("p.advice", {}, findings.advice),
    ),
    findings?.interfaces.length > 0 &&
      h("details", {}, h("summary", {}, "Network interfaces"), h("dl", {}, findings.interfaces.flatMap(describe))),
    findings &&
      h("div.choices", {}, button("Check again", examine, { isDisabled: isBusy }), button("Use a link", showLinks)),
  );
}

/**
 * @param {{name: string, addresses: string[], skipped?: string}} networkInterface
 * @returns {import("./dom.js").Child[]}
 */
function describe({ name, addresses, skipped }) {
  const lines = addresses.map((address) => h("dd", {}, h("code", {}, address)));
  return [h("dt", {}, name), ...lines, skipped && h("dd", {}, `Not used: ${skipped}`)];
}
