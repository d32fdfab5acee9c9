// Requests that wait for an answer. They never take the focus.

import { now } from "./api.js";
import { avatar, button, nameplate, warning } from "./controls.js";
import { byID, h, render } from "./dom.js";
import { announce, command, lastingToast } from "./feedback.js";
import { countdown } from "./format.js";

/** @typedef {import("./types.js").Prompt} Prompt */

// A prompt that has just appeared or moved is not what the pointer was aimed at.
export const SETTLING_MS = 700;
const TICK_MS = 100;
// The asker's clock may end a request a little before ours does.
const EXPIRY_SLACK_MS = 1000;

export class Prompts {
  #region = byID("prompts");
  /** @type {Prompt[]} */
  #prompts = [];
  /** @type {Map<Prompt["id"], {top?: number, since: number, isAnswered?: boolean}>} */
  #places = new Map();
  #timer;
  #returnFocus;
  #onAccept;

  /**
   * @param {() => void} returnFocus Called when the last prompt goes and had the focus.
   * @param {(prompt: Prompt) => void} onAccept
   */
  constructor(returnFocus, onAccept) {
    this.#returnFocus = returnFocus;
    this.#onAccept = onAccept;
    // Also one that came while the page was hidden, and so appears only now.
    document.addEventListener("visibilitychange", () => {
      for (const place of this.#places.values()) place.since = performance.now();
      this.#draw();
    });
  }

  /** @param {Prompt[]} prompts */
  update(prompts) {
    for (const { id, name, wish, warning } of prompts) {
      if (!this.#places.has(id)) announce(`Request: ${name} ${wish}. ${warning ?? ""}`);
    }
    for (const { id, name, wish, expires } of this.#prompts) {
      const isGone = !prompts.some((each) => each.id === id) && !this.#places.get(id).isAnswered;
      if (isGone && expires - now() < EXPIRY_SLACK_MS) lastingToast(`Missed: \u2068${name}\u2069 ${wish}.`, true);
    }
    this.#places = new Map(prompts.map(({ id }) => [id, this.#places.get(id) ?? { since: performance.now() }]));
    this.#prompts = prompts;
    this.#draw();
  }

  #draw() {
    const hadFocus = this.#region.contains(document.activeElement);
    this.#render();
    this.#prompts.forEach(({ id }, index) => {
      const place = this.#places.get(id);
      const { top } = this.#region.children[index].querySelector(".actions").getBoundingClientRect();
      if (top !== place.top) Object.assign(place, { top, since: performance.now() });
    });
    this.#render();
    const dialog = this.#region.closest("dialog");
    clearTimeout(this.#timer);
    if (this.#prompts.length > 0) this.#timer = setTimeout(() => this.#draw(), TICK_MS);
    else if (hadFocus && dialog) /** @type {HTMLElement} */ (dialog.firstElementChild).focus();
    else if (hadFocus) this.#returnFocus();
  }

  #render() {
    const views = this.#prompts.map((prompt) => this.#view(prompt));
    render(this.#region, views);
  }

  /**
   * @param {Prompt} prompt
   * @returns {import("./dom.js").View}
   */
  #view(prompt) {
    const { id, name, shortID, wish, asked, expires } = prompt;
    const { since, isAnswered } = this.#places.get(id);
    const isDisabled = Boolean(isAnswered) || performance.now() - since < SETTLING_MS;
    const left = Math.max(0, expires - now());
    return h(
      "div.prompt",
      { key: id, role: "group", "aria-label": `${name} ${wish}` },
      avatar(prompt),
      h(
        "div.words",
        {},
        h("p.line", {}, nameplate(prompt), shortID && h("code", {}, shortID)),
        h("p.wish", { dir: "auto" }, wish),
        warning(prompt.warning),
      ),
      h(
        "div.actions",
        {},
        h("small", { role: "timer" }, `${countdown(expires)} left`),
        button("Decline", () => this.#answer(prompt, false), { isDisabled }),
        button("Accept", () => this.#answer(prompt, true), { style: "primary", isDisabled }),
      ),
      h("progress", { max: Math.max(1, expires - asked), value: left, "aria-hidden": true }),
    );
  }

  /**
   * @param {Prompt} prompt
   * @param {boolean} accept
   */
  async #answer(prompt, accept) {
    const place = this.#places.get(prompt.id);
    place.isAnswered = true;
    this.#draw();
    place.isAnswered = await command("answer", { prompt: prompt.id, accept });
    if (place.isAnswered && accept) this.#onAccept(prompt);
  }
}
