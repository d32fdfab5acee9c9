// Makes the web addresses in a message into links.

import { h, isolated } from "./dom.js";

// No control or format character, which could make an address look like another.
const ADDRESS = /\b(https?:\/\/[^\s<>"\p{C}]+)/iu;

/**
 * @param {string} text
 * @returns {import("./dom.js").Child[]} Each link shows exactly the address that it leads to.
 */
export function withLinks(text) {
  return text.split(ADDRESS).flatMap((piece, index) => {
    if (index % 2 === 0) return [piece];
    const address = withoutPunctuation(piece);
    if (!isPlainAddress(address)) return [piece];
    // The page's own address holds its secret.
    const link = h("a", { href: address, target: "_blank", rel: "noopener noreferrer" }, isolated(address));
    return [link, piece.slice(address.length)];
  });
}

/**
 * A sentence's full stop or bracket is no part of the address in it.
 * @param {string} piece
 * @returns {string}
 */
function withoutPunctuation(piece) {
  let unopened = piece.split(")").length - piece.split("(").length;
  let end = piece.length;
  while (".,;:!?'’”“]»«›…。、）」".includes(piece[end - 1]) || (piece[end - 1] === ")" && unopened-- > 0)) end--;
  return piece.slice(0, end);
}

/**
 * In `https://bank.example@other.example`, what looks like the host is not.
 * @param {string} address
 * @returns {boolean}
 */
function isPlainAddress(address) {
  try {
    const { username, password } = new URL(address);
    return username === "" && password === "";
  } catch {
    return false;
  }
}
