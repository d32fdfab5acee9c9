// The dialog that pairs two devices. It is open for as long as the program is pairing.

import { button } from "./controls.js";
import { Dialog } from "./dialog.js";
import { h, isolated } from "./dom.js";
import { announce, command } from "./feedback.js";
import { SETTLING_MS } from "./prompts.js";

const answer = (digitsMatch) => command("pairing", { digitsMatch });
const dialog = new Dialog(() => answer(false));

/** @type {import("./types.js").Pairing | undefined} */
let current;
let isSettled = false;
let timer;

/** @param {import("./types.js").Pairing | undefined} pairing */
export function drawPairing(pairing) {
  if (pairing?.digits !== current?.digits) {
    isSettled = false;
    clearTimeout(timer);
    timer = setTimeout(() => {
      isSettled = true;
      drawPairing(current);
    }, SETTLING_MS);
    if (pairing?.digits) announce(`The pairing digits are ${[...pairing.digits].join(" ")}`);
  }
  current = pairing;
  if (pairing) dialog.show("Pair devices", ...(pairing.stage === "waiting" ? waiting(pairing) : comparing(pairing)));
  else dialog.close();
}

/**
 * @param {import("./types.js").Pairing} pairing
 * @returns {import("./dom.js").Child[]}
 */
function waiting({ name }) {
  const words = name
    ? ["Waiting for ", isolated(name), " to accept…"]
    : ["Choose Pair on the other device, or run ", h("code", {}, "earshot pair"), " there with this device’s name."];
  return [
    h("p.pending", {}, h("span.spinner"), h("span", {}, words)),
    h("div.actions", {}, button("Cancel", () => answer(false))),
  ];
}

/**
 * @param {import("./types.js").Pairing} pairing
 * @returns {import("./dom.js").Child[]}
 */
function comparing({ stage, name = "", shortID, digits = "" }) {
  const figures = [...digits.replace(/\D/g, "")];
  const boxes = figures.map((figure) => h("span", {}, figure));
  return [
    h("p", {}, "Does ", h("strong", {}, isolated(name)), " ", h("code", {}, shortID), " show the same six digits?"),
    h("div.digits", { role: "img", "aria-label": `Digits ${figures.join(" ")}` }, boxes),
    h("p.hint", {}, "Look at its screen yourself. If the digits differ, someone else may be in between."),
    stage === "confirmed"
      ? h("p.pending", { role: "status" }, h("span.spinner"), "Waiting for the other device to confirm…")
      : h(
          "div.actions",
          {},
          button("They differ", () => answer(false), { isDisabled: !isSettled }),
          button("They match", () => answer(true), { style: "primary", isDisabled: !isSettled }),
        ),
  ];
}
