// Reaching a device that discovery cannot see, by its earshot:// link.

import { post } from "./api.js";
import { button } from "./controls.js";
import { Dialog } from "./dialog.js";
import { h, typedInto } from "./dom.js";
import { command, copy, toast } from "./feedback.js";

const dialog = new Dialog();

export async function showLinks() {
  const own = await post("link").catch((error) => toast(error.message, true));
  if (!own) return;
  const field = { id: "link", required: true, placeholder: "earshot://…", autocomplete: "off", spellcheck: false };
  dialog.show(
    "Connect by link",
    h("p", {}, "Where devices cannot find each other, a link tells one where the other is."),
    h(
      "form.fields",
      { onsubmit },
      h("label", { for: "link" }, "The other device’s link"),
      h("input", field),
      h("button.button.primary", { type: "submit" }, "Invite"),
    ),
    h(
      "div.setting",
      {},
      h("p.words", {}, h("strong", {}, "This device’s link"), h("small", {}, h("code", {}, own.link))),
      button("Copy", () => copy(own.link, "The link is copied.")),
    ),
  );
}

/** @param {SubmitEvent} event */
async function onsubmit(event) {
  event.preventDefault();
  if (!(await command("dial", { link: typedInto("link") }))) return;
  dialog.close();
  toast("The device is being invited.");
}
