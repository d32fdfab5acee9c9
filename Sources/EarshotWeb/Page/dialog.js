// Modal dialogs.

import { button, iconButton } from "./controls.js";
import { byID, h, render } from "./dom.js";

/** @type {HTMLDialogElement[]} */
let stack = [];

/** A modal dialog makes all else inert, so prompts and toasts move into the topmost one. */
function raiseOverlay() {
  (stack.at(-1) ?? document.body).append(byID("overlay"));
}

export class Dialog {
  #element = document.createElement("dialog");
  #content = document.createElement("div");
  #dismiss;

  /** @param {() => unknown} [dismiss] What Escape and the close button do, instead of just closing. */
  constructor(dismiss = () => this.close()) {
    this.#dismiss = dismiss;
    this.#content.className = "sheet";
    this.#content.tabIndex = -1;
    this.#element.append(this.#content);
    // Browsers close a dialog on Escape whether or not a script objects, so follow rather than resist.
    this.#element.onclose = () => {
      if (this.isOpen || !stack.includes(this.#element)) return;
      this.close();
      dismiss();
    };
  }

  /** @returns {boolean} */
  get isOpen() {
    return this.#element.open;
  }

  /**
   * Opens the dialog, or redraws it.
   * @param {string} title
   * @param {...import("./dom.js").Child} children
   */
  show(title, ...children) {
    const header = h("header", {}, h("h2", {}, title), iconButton("close", "Close", this.#dismiss));
    this.#element.setAttribute("aria-label", title);
    render(this.#content, header, children);
    if (stack.includes(this.#element)) return;
    document.body.append(this.#element);
    this.#element.showModal();
    // Not a button, which a key meant for something else could press.
    this.#content.focus();
    stack.push(this.#element);
    raiseOverlay();
  }

  close() {
    if (!stack.includes(this.#element)) return;
    stack = stack.filter((each) => each !== this.#element);
    this.#element.close();
    raiseOverlay();
    this.#element.remove();
    // After a click in the dialog, Chromium gives a text field its focus back but no caret, and drops what is typed.
    const focused = /** @type {HTMLElement} */ (document.activeElement);
    focused.blur();
    focused.focus();
  }
}

/**
 * Asks before something that cannot be undone.
 * @param {string} title
 * @param {import("./dom.js").Child[]} explanation
 * @param {string} verb The label of the button that goes ahead.
 * @param {() => unknown} action
 * @param {string} [style]
 */
export function confirm(title, explanation, verb, action, style = "danger") {
  const dialog = new Dialog();
  const proceed = () => {
    dialog.close();
    action();
  };
  const buttons = [button("Cancel", () => dialog.close()), button(verb, proceed, { style })];
  dialog.show(title, h("p", {}, explanation), h("div.actions", {}, buttons));
}
