// Sizes, times and counts as people read them.

import { now } from "./api.js";

const DAY_MS = 86_400_000;
const UNITS = ["KiB", "MiB", "GiB", "TiB"];
const clockFormat = new Intl.DateTimeFormat(undefined, { hour: "numeric", minute: "2-digit" });
const dayFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "full" });
const shortDayFormat = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

/**
 * @param {number} bytes
 * @returns {string}
 */
export function size(bytes) {
  if (bytes < 1024) return count(Math.round(bytes), "byte");
  const power = Math.min(Math.floor(Math.log2(bytes) / 10), UNITS.length);
  const value = bytes / 1024 ** power;
  return `${value.toFixed(value < 100 ? 1 : 0)} ${UNITS[power - 1]}`;
}

/**
 * @param {number} number
 * @param {string} noun
 * @returns {string}
 */
export function count(number, noun) {
  return `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * @param {number} milliseconds
 * @returns {string} Such as "25 s" or "9 min".
 */
export function duration(milliseconds) {
  const seconds = Math.max(0, Math.ceil(milliseconds / 1000));
  if (seconds < 100) return `${seconds} s`;
  return seconds < 6000 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

/**
 * @param {number} deadline
 * @returns {string} The time until then, such as "1:05".
 */
export function countdown(deadline) {
  const seconds = Math.max(0, Math.ceil((deadline - now()) / 1000));
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}

/**
 * @param {number} time
 * @returns {string}
 */
export function clock(time) {
  return clockFormat.format(time);
}

/**
 * @param {number} time
 * @returns {string}
 */
export function day(time) {
  return ["Today", "Yesterday"][daysAgo(time)] ?? dayFormat.format(time);
}

/**
 * @param {number} time
 * @returns {string} The time if it was today, or else the day.
 */
export function brief(time) {
  return daysAgo(time) === 0 ? clock(time) : shortDayFormat.format(time);
}

/**
 * @param {number} time
 * @returns {number} Local calendar days. It is rounded because some days have 23 or 25 hours.
 */
export function daysAgo(time) {
  const midnight = (moment) => new Date(moment).setHours(0, 0, 0, 0);
  return Math.round((midnight(now()) - midnight(time)) / DAY_MS);
}
