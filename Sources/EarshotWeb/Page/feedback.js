// Tells the user things: toasts, the banner, and words for screen readers.

import { post } from "./api.js";
import { iconButton } from "./controls.js";
import { byID, h, render } from "./dom.js";
import { icon } from "./icons.js";

const TOAST_MS = 5000;
const PROBLEM_MS = 12_000;
const MOST_TOASTS = 3;
const MOST_ANNOUNCEMENTS = 5;
const LONGEST_ANNOUNCEMENT = 300;

/** @type {{text: string, isProblem: boolean}[]} */
let toasts = [];

/**
 * @param {string} text
 * @param {boolean} [isProblem]
 */
export function toast(text, isProblem = false) {
  const added = lastingToast(text, isProblem);
  setTimeout(() => dismiss(added), isProblem ? PROBLEM_MS : TOAST_MS);
}

/**
 * Stays until it is dismissed or newer ones push it out, for a person who is away.
 * @param {string} text
 * @param {boolean} isProblem
 * @returns {object}
 */
export function lastingToast(text, isProblem) {
  const added = { text, isProblem };
  showToasts([...toasts.filter((each) => each.text !== text), added].slice(-MOST_TOASTS));
  return added;
}

/** @param {object} gone */
function dismiss(gone) {
  showToasts(toasts.filter((each) => each !== gone));
}

/** @param {typeof toasts} list */
function showToasts(list) {
  toasts = list;
  const views = list.map((each) =>
    h(
      "div.toast",
      { key: each.text, class: each.isProblem && "problem" },
      icon(each.isProblem ? "alert" : "check"),
      h("p", {}, each.text),
      iconButton("close", "Dismiss", () => dismiss(each)),
    ),
  );
  render(byID("toasts"), views);
}

/**
 * Posts a command, and shows why if it fails.
 * @param {string} route
 * @param {object} [body]
 * @returns {Promise<boolean>} Whether it succeeded.
 */
export async function command(route, body) {
  try {
    await post(route, body);
    return true;
  } catch (error) {
    toast(error.message, true);
    return false;
  }
}

/** @param {string} text Read out by a screen reader, without moving its focus. */
export function announce(text) {
  const region = byID("announcements");
  const line = document.createElement("p");
  line.textContent = text.slice(0, LONGEST_ANNOUNCEMENT);
  region.append(line);
  if (region.childElementCount > MOST_ANNOUNCEMENTS) region.firstElementChild.remove();
}

/** @param {string} [text] Stays across the top of the page. Without it, the banner goes. */
export function banner(text) {
  render(byID("banner"), text && h("p", {}, icon("alert"), h("span", {}, text)));
}

/**
 * @param {string} text
 * @param {string} done
 */
export async function copy(text, done) {
  try {
    await navigator.clipboard.writeText(text);
    toast(done);
  } catch {
    toast("The browser did not allow copying. Select the text and copy it by hand.", true);
  }
}
