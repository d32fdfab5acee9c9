// Remembers how far each upload has come, so that it can go on after a reload.

/**
 * @typedef {object} Place
 * @property {string} key From `fingerprint`.
 * @property {string} title
 * @property {string} name The recipient's.
 * @property {number} part How many of its parts have been handed over.
 * @property {number} file How many files of the next part are across.
 * @property {string} [upload] The ID of that part.
 */

// Only this tab has it, and an upload's ID means nothing under another token.
const NAME = `earshot.1.places.${location.pathname}`;

/**
 * @param {string} conversation
 * @param {import("./picking.js").Picked[]} picked
 * @returns {Promise<string>}
 */
export async function fingerprint(conversation, picked) {
  const facts = JSON.stringify([conversation, picked.map(({ path, file }) => [path, file?.size, file?.lastModified])]);
  return new Uint32Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(facts))).join("-");
}

/** @returns {Place[]} */
export function interrupted() {
  try {
    return JSON.parse(sessionStorage.getItem(NAME)) ?? [];
  } catch {
    return [];
  }
}

/** @param {Place} place */
export function keepPlace(place) {
  store([...interrupted().filter(({ key }) => key !== place.key), place]);
}

/** @param {string} key */
export function forgetPlace(key) {
  store(interrupted().filter((place) => place.key !== key));
}

/** @param {Place[]} places */
function store(places) {
  try {
    sessionStorage.setItem(NAME, JSON.stringify(places));
  } catch {
    // A browser that stores nothing starts over after a reload.
  }
}
