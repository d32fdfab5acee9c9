// The dialog that lets a phone in.

import { button, toggle } from "./controls.js";
import { Dialog } from "./dialog.js";
import { h } from "./dom.js";
import { command, copy } from "./feedback.js";
import { countdown } from "./format.js";

const TITLE = "Add a phone";
const dialog = new Dialog();

/** @type {import("./types.js").Overview["guestAccess"]} */
let access;
let isOn = false;
let timer;

/** @param {import("./types.js").Overview} overview */
export function updateGuestLink({ guestAccess, takesGuests }) {
  [access, isOn] = [guestAccess, takesGuests];
  if (dialog.isOpen) showGuestLink();
}

export function closeGuestLink() {
  dialog.close();
}

/** @returns {import("./dom.js").View} */
function phoneSwitch() {
  const change = (/** @type {boolean} */ isOn) => command("guests", { isOn });
  return toggle("Let phones join", "Each new one has to be accepted.", isOn, change);
}

export function showGuestLink() {
  if (!access) {
    dialog.show(
      TITLE,
      h("p", {}, "A phone on this network can chat and exchange files from its browser, with nothing to install."),
      isOn && h("p", {}, "This computer has no IPv4 address now, so there is no QR code yet."),
      phoneSwitch(),
    );
    return;
  }
  const { url, otherURLs, expires, fingerprint } = access;
  dialog.show(
    TITLE,
    h("p", {}, "Scan this with a phone on the same network. You will be asked before it gets in."),
    h("img.qr", { src: `api/guests.svg?v=${expires}`, alt: "QR code of the guest link" }),
    h("code.block", {}, url),
    otherURLs.length > 0 &&
      h(
        "details.hint",
        {},
        h("summary", {}, "On this computer’s other networks"),
        otherURLs.map((other) => h("code.block", {}, other)),
      ),
    h(
      "div.actions",
      {},
      h("small", { role: "timer" }, `Expires in ${countdown(expires)}`),
      button("New link", () => command("renew")),
      button("Copy link", () => copy(url, "The link is copied.")),
    ),
    phoneSwitch(),
    h(
      "div.aside",
      {},
      h("h3", {}, "The phone will show a warning"),
      h(
        "p",
        {},
        "The connection is encrypted, but this computer made its own certificate, which the phone does not know. ",
        "Choose Advanced or Show Details, and go on. To be sure that nobody is in between, ",
        "first compare the certificate’s SHA-256 fingerprint:",
      ),
      h("code", {}, fingerprint),
    ),
  );
  clearTimeout(timer);
  timer = setTimeout(() => dialog.isOpen && showGuestLink(), 1000);
}
