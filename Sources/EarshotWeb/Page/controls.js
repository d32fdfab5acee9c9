// Small pieces that both pages are made of.

import { h, isolated } from "./dom.js";
import { duration, size } from "./format.js";
import { icon } from "./icons.js";

/** @typedef {import("./dom.js").View} View */

/** @typedef {import("./icons.js").IconName} IconName */

const TINTS = 6;
const RATE_SAMPLE_MS = 700;

/**
 * A disabled button keeps its place in the tab order, so that focus is not lost when it changes.
 * @param {string} label
 * @param {() => unknown} action
 * @param {{style?: string, icon?: IconName, isDisabled?: boolean}} options
 * @returns {View}
 */
export function button(label, action, { style, icon: name, isDisabled = false } = {}) {
  const onclick = () => void (isDisabled || action());
  const props = { key: label, type: "button", class: style, "aria-disabled": isDisabled, onclick };
  return h("button.button", props, name && icon(name), h("span", {}, label));
}

/**
 * @param {IconName} name
 * @param {string} label
 * @param {() => unknown} action
 * @param {{style?: string, isDisabled?: boolean}} [options]
 * @returns {View}
 */
export function iconButton(name, label, action, options = {}) {
  const { props } = button(label, action, options);
  return h("button.round", { ...props, class: options.style, "aria-label": label, title: label }, icon(name));
}

/**
 * @param {string} label
 * @param {string} detail
 * @param {boolean} isOn
 * @param {(isOn: boolean) => unknown} change
 * @param {boolean} [isDisabled]
 * @returns {View}
 */
export function toggle(label, detail, isOn, change, isDisabled = false) {
  const id = `about-${label.replaceAll(" ", "-")}`;
  const aria = { "aria-label": label, "aria-describedby": id, "aria-checked": isOn, "aria-disabled": isDisabled };
  return h(
    "button.setting",
    { type: "button", role: "switch", ...aria, onclick: () => void (isDisabled || change(!isOn)) },
    h("span.words", {}, h("strong", {}, label), h("small", { id }, detail)),
    h("span.switch"),
  );
}

/**
 * @param {{name: string, kind?: string, state?: string}} who
 * @returns {View}
 */
export function avatar({ name, kind, state }) {
  const hash = [...name].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 9973, 0);
  const initial = (name.match(/[\p{L}\p{N}]/u)?.[0] ?? "?").toUpperCase();
  const face = kind === "group" ? icon("group") : kind === "guest" ? icon("phone") : initial;
  const tint = kind === "group" ? "group" : hash % TINTS;
  return h("span.avatar", { "aria-hidden": true, "data-tint": tint, "data-state": state }, face);
}

/**
 * A device's name, with its paired mark.
 * @param {{name: string, isPaired?: boolean}} who
 * @returns {View}
 */
export function nameplate({ name, isPaired }) {
  const mark = h("span.paired", { role: "img", "aria-label": "Paired", title: "Paired" }, icon("paired"));
  return h("span.nameplate", {}, isolated(name), isPaired && mark);
}

/**
 * @param {string | undefined} text
 * @returns {View | undefined}
 */
export function warning(text) {
  return text ? h("p.warning", {}, icon("alert"), h("span", {}, text)) : undefined;
}

/** Follows one transfer, to show its bar, rate and time left. */
export class Meter {
  #sample;
  #rate = 0;

  /**
   * @param {string} label
   * @param {number} bytes
   * @param {number} total
   * @returns {View}
   */
  view(label, bytes, total) {
    this.#measure(bytes);
    const parts = [`${size(bytes)} of ${size(total)}`];
    if (this.#rate > 0) parts.push(`${size(this.#rate)}/s`, `${duration(((total - bytes) / this.#rate) * 1000)} left`);
    const bar = h("progress", { max: Math.max(total, 1), value: bytes, "aria-label": label });
    return h("div.meter", {}, bar, h("small", {}, parts.join(" · ")));
  }

  /** @param {number} bytes */
  #measure(bytes) {
    const time = performance.now();
    this.#sample ??= { time, bytes };
    const elapsed = time - this.#sample.time;
    if (elapsed < RATE_SAMPLE_MS) return;
    const latest = (Math.max(0, bytes - this.#sample.bytes) / elapsed) * 1000;
    this.#rate = this.#rate ? (this.#rate + latest) / 2 : latest;
    this.#sample = { time, bytes };
  }
}
