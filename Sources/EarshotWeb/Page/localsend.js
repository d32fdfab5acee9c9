// The two questions that only LocalSend devices bring: trusting one, and its PIN.

import { button } from "./controls.js";
import { confirm, Dialog } from "./dialog.js";
import { byID, h, isolated, typedInto } from "./dom.js";
import { command } from "./feedback.js";

/** @param {import("./types.js").Conversation} conversation */
export function askToTrust({ id, name }) {
  const words = [
    isolated(name),
    " will then send files and texts with no question asked. Anyone can take a name, so be sure that this is your device. ",
    "Its certificate's fingerprint is:",
    h("p", {}, h("code.block", {}, id.toUpperCase().replace(/.{8}(?!$)/g, "$& "))),
  ];
  confirm("Trust device", words, "Trust", () => command("trust", { conversation: id }), "primary");
}

/** @param {import("./types.js").Job | undefined} job Tried again, with a PIN if it has failed for want of one. */
export function retry(job) {
  if (!job?.needsPIN) return command("retry", { job: job?.id ?? "" });
  const dialog = new Dialog();
  const send = (/** @type {Event} */ event) => {
    event.preventDefault();
    command("retry", { job: job.id, pin: typedInto("pin") });
    dialog.close();
  };
  dialog.show(
    "PIN",
    h(
      "form.fields",
      { onsubmit: send },
      h("label", { for: "pin" }, "The PIN of ", isolated(job.peer.name)),
      h("input", { id: "pin", required: true, autocomplete: "off" }),
      h("div.actions", {}, button("Cancel", () => dialog.close()), h("button.button.primary", { type: "submit" }, "Send")),
    ),
  );
  byID("pin").focus();
}
