// The entries of the open conversation: loading, live changes and scrolling.

import { get } from "./api.js";
import { button, iconButton } from "./controls.js";
import { byID, h, render } from "./dom.js";
import { entryView } from "./entry.js";
import { toast } from "./feedback.js";
import { day, daysAgo } from "./format.js";

/** @typedef {import("./types.js").Entry} Entry */

const RUN_GAP_MS = 5 * 60_000;
const DRAW_DELAY_MS = 16;
const NEAR_END_PX = 60;
const NEAR_START_PX = 300;
const MOST_WHILE_FOLLOWING = 500;

export class Timeline {
  #scroller = byID("scroller");
  #list = byID("entries");
  #options;
  #source;
  /** Replaced as a whole at each load, so that a late answer can tell that it is unwanted. */
  #state = emptyState();
  #isFollowing = true;
  #lastTop = 0;
  #isDrawPending = false;
  /** Unchanged entries keep their views, which a redraw then skips. */
  #views = new WeakMap();

  /** @param {import("./entry.js").EntryOptions & {onLoad?: (entries: Entry[]) => void}} options */
  constructor(options) {
    this.#options = options;
    this.#scroller.onscroll = () => this.#scrolled();
    // Pictures arrive late and keyboards slide in. Neither should uncover or hide the newest line.
    const observer = new ResizeObserver(() => this.#isFollowing && this.showLatest());
    observer.observe(this.#list);
    observer.observe(this.#scroller);
  }

  /** @param {{conversation?: string, showsSenders?: boolean}} source */
  open(source) {
    this.#source = source;
    render(this.#list);
    this.reload();
  }

  close() {
    this.#source = undefined;
    this.#state = emptyState();
  }

  /** What is on show stays until the answer is here. */
  reload() {
    if (!this.#source) return;
    this.#state = emptyState();
    this.#isFollowing = true;
    this.#loadOlder();
  }

  /** @param {Entry} entry New or changed. */
  put(entry) {
    this.#state.entries.set(entry.id, entry);
    if (this.#isDrawPending) return;
    this.#isDrawPending = true;
    // Not an animation frame: a hidden page gets none, and drawing is also what drops old entries.
    setTimeout(() => {
      this.#isDrawPending = false;
      this.#draw();
    }, DRAW_DELAY_MS);
  }

  showLatest() {
    this.#isFollowing = true;
    this.#scroller.scrollTop = this.#scroller.scrollHeight;
    this.#lastTop = this.#scroller.scrollTop;
    render(byID("latest"));
  }

  #scrolled() {
    const { scrollTop, scrollHeight, clientHeight } = this.#scroller;
    // Only going up stops the following: growth also moves the end away.
    if (scrollHeight - scrollTop - clientHeight < NEAR_END_PX) this.#isFollowing = true;
    else if (scrollTop < this.#lastTop) this.#isFollowing = false;
    this.#lastTop = scrollTop;
    render(byID("latest"), !this.#isFollowing && iconButton("down", "Go to the latest", () => this.showLatest()));
    if (scrollTop < NEAR_START_PX && this.#state.hasMore) this.#loadOlder();
  }

  async #loadOlder() {
    const state = this.#state;
    if (state.isLoading) return;
    state.isLoading = true;
    const query = { conversation: this.#source.conversation, before: state.oldest };
    const page = await get("entries", query).catch((error) => toast(error.message, true));
    state.isLoading = false;
    if (!page || state !== this.#state) return;
    // What came as an event meanwhile is newer, or another event will follow.
    for (const entry of page.entries) if (!state.entries.has(entry.id)) state.entries.set(entry.id, entry);
    state.hasMore = page.hasMore;
    state.oldest = page.hasMore ? page.entries[0].id : 0;
    const fromEnd = this.#scroller.scrollHeight - this.#scroller.scrollTop;
    this.#draw();
    if (!this.#isFollowing) this.#scroller.scrollTop = this.#scroller.scrollHeight - fromEnd;
    this.#options.onLoad?.(page.entries);
  }

  #draw() {
    const state = this.#state;
    if (state.oldest === undefined) return;
    // A change to an entry from before those loaded would otherwise show with a gap after it.
    const entries = [...state.entries.values()].filter(({ id }) => id >= state.oldest).sort((a, b) => a.id - b.id);
    if (this.#isFollowing && !state.isLoading && entries.length > MOST_WHILE_FOLLOWING) {
      for (const { id } of entries.splice(0, entries.length - MOST_WHILE_FOLLOWING)) state.entries.delete(id);
      Object.assign(state, { oldest: entries[0].id, hasMore: true });
    }
    const earlier = button("Show earlier messages", () => this.#loadOlder(), { style: "link" });
    render(
      this.#list,
      state.hasMore && h("li.note", { key: "earlier" }, earlier),
      entries.length === 0 && h("li.blank", { key: "blank" }, "No messages yet"),
      entries.flatMap((entry, index) => this.#rows(entry, entries[index - 1])),
    );
    if (this.#isFollowing) this.showLatest();
  }

  /**
   * @param {Entry} entry
   * @param {Entry | undefined} previous
   * @returns {import("./dom.js").Child[]}
   */
  #rows(entry, previous) {
    const startsDay = !previous || daysAgo(previous.time) !== daysAgo(entry.time);
    const startsRun =
      startsDay ||
      previous.direction !== entry.direction ||
      previous.sender !== entry.sender ||
      entry.time - previous.time > RUN_GAP_MS;
    if (this.#views.get(entry)?.startsRun !== startsRun) {
      const view = entryView(entry, { startsRun, showsSender: this.#source.showsSenders }, this.#options);
      this.#views.set(entry, { startsRun, view });
    }
    return [startsDay && h("li.day", { key: `day ${entry.id}` }, day(entry.time)), this.#views.get(entry).view];
  }
}

/** @returns {{entries: Map<number, Entry>, oldest?: number, hasMore: boolean, isLoading: boolean}} */
function emptyState() {
  return { entries: new Map(), oldest: undefined, hasMore: false, isLoading: false };
}
