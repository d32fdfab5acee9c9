// Views are plain descriptions, patched into the document. Elements outlive a redraw, so focus and
// selection do too, and every string becomes a text node, so nothing can become markup.

/** @typedef {{tag: string, props: Record<string, any>, children: Child[]}} View */
/** @typedef {View | string | false | null | undefined} Child */

const SVG = "http://www.w3.org/2000/svg";
const DIRECTION_CONTROLS = /[\u202a-\u202e\u2066-\u2069]/g;

/** @type {WeakMap<Node, {key: string, view: View | string}>} */
const drawn = new WeakMap();

/**
 * Describes an element. `key` names it among siblings that come, go or move.
 * @param {string} selector A tag, then any classes: "p.note.small".
 * @param {Record<string, any>} [props]
 * @param {...(Child | Child[])} children
 * @returns {View}
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const names = [...classes, props.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: names || undefined }, children: children.flat() };
}

/**
 * A name that someone else chose. It can neither reorder its neighbours nor disguise its own ending.
 * @param {string} name
 * @returns {View}
 */
export function isolated(name) {
  return h("bdi", {}, name.replace(DIRECTION_CONTROLS, "\ufffd"));
}

/**
 * Words for screen readers only.
 * @param {string} text
 * @returns {View}
 */
export function spoken(text) {
  return h("span.spoken", {}, text);
}

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
export function byID(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} id An input's.
 * @returns {string} What it holds, with no spaces around it.
 */
export function typedInto(id) {
  return /** @type {HTMLInputElement} */ (byID(id)).value.trim();
}

/**
 * Makes these the parent's children. If the focused element goes, focus stays close to where it was.
 * @param {Element} parent
 * @param {...(Child | Child[])} children
 */
export function render(parent, ...children) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  patchChildren(parent, children.flat());
  if (!focused || focused === document.activeElement) return;
  const heir = /** @type {HTMLElement?} */ (focused.isConnected ? focused : parent.closest("[tabindex], dialog"));
  heir?.focus({ preventScroll: true });
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
function patchChildren(parent, children) {
  const wanted = new Map();
  children.forEach((view, index) => {
    if (!view) return;
    wanted.set(typeof view === "string" ? `#${index}` : `${view.tag} ${view.props.key ?? `#${index}`}`, view);
  });
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const key = drawn.get(node)?.key;
    if (wanted.has(key)) kept.set(key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [key, view] of wanted) {
    const node = kept.get(key) ?? create(view);
    patch(node, drawn.get(node)?.view, view);
    drawn.set(node, { key, view });
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * @param {View | string} view
 * @returns {Node}
 */
function create(view) {
  if (typeof view === "string") return document.createTextNode("");
  const isDrawing = view.tag === "svg" || view.tag === "path";
  return isDrawing ? document.createElementNS(SVG, view.tag) : document.createElement(view.tag);
}

/**
 * @param {any} node
 * @param {any} old
 * @param {View | string} view
 */
function patch(node, old, view) {
  if (old === view) return;
  if (typeof view === "string") {
    node.data = view;
    return;
  }
  for (const name of Object.keys({ ...old?.props, ...view.props })) {
    if (name !== "key" && old?.props[name] !== view.props[name]) setProp(node, name, view.props[name]);
  }
  patchChildren(node, view.children);
}

/**
 * @param {any} element
 * @param {string} name
 * @param {any} value
 */
function setProp(element, name, value) {
  if (name.startsWith("on")) element[name] = value ?? null;
  else if (value === undefined) element.removeAttribute(name);
  else if (typeof value === "boolean" && !name.startsWith("aria-")) element.toggleAttribute(name, value);
  else element.setAttribute(name, String(value));
}
