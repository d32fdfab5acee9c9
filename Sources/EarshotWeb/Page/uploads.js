// Hands files to the program, which sends them on, and shows how far that has come.

import { get, post, refusal, UNREACHABLE } from "./api.js";
import { iconButton, Meter } from "./controls.js";
import { byID, h, isolated, render } from "./dom.js";
import { toast } from "./feedback.js";
import { count } from "./format.js";
import { icon } from "./icons.js";
import { fingerprint, forgetPlace, interrupted, keepPlace } from "./places.js";

/** @typedef {import("./picking.js").Picked} Picked */

const RETRY_MS = 1000;
const STALL_MS = 15_000;
const MOST_FAILURES = 3;

/** @type {Set<Upload>} */
const running = new Set();
const byName = new Intl.Collator(undefined, { numeric: true });
let lastKey = 0;
// Leaving the page fails its requests, which is no reason to give up what they have brought.
let isLeaving = false;
addEventListener("pagehide", () => (isLeaving = true));
addEventListener("pageshow", () => {
  isLeaving = false;
  draw();
});

/**
 * @param {{conversation?: string, name: string}} recipient
 * @param {Picked[] | Promise<Picked[]>} picked
 */
export async function upload(recipient, picked) {
  const job = new Upload(recipient);
  running.add(job);
  draw();
  try {
    await job.run(await picked);
  } catch (error) {
    if (!job.isCancelled) toast(error.message, true);
  } finally {
    running.delete(job);
    if (!isLeaving) forgetPlace(job.fingerprint);
    draw();
  }
}

/**
 * @param {Picked[]} picked
 * @returns {number}
 */
function bytesIn(picked) {
  return picked.reduce((sum, { file }) => sum + (file?.size ?? 0), 0);
}

function draw() {
  const views = [...running].filter((job) => !job.isCancelled).map((job) => job.view());
  const paused = interrupted().filter(({ key }) => ![...running].some((job) => job.fingerprint === key));
  render(byID("uploads"), paused.map(pausedView), views);
  // Only this page has the files until they are all across.
  window.onbeforeunload = views.length > 0 ? (event) => event.preventDefault() : null;
}

/**
 * A browser gives a page its files only when the person chooses them, so after a reload that must be done again.
 * @param {import("./places.js").Place} place
 * @returns {import("./dom.js").View}
 */
function pausedView({ key, title, name, upload }) {
  const discard = () => {
    forgetPlace(key);
    post(`uploads/${upload}/cancel`).catch(() => {});
    draw();
  };
  return h(
    "div.upload",
    { key },
    h("span.tile", {}, icon("clock")),
    h(
      "div.words",
      {},
      h("p", {}, h("strong", {}, isolated(title)), " for ", isolated(name)),
      h("small", {}, "The page was reloaded. Choose the same files again, and it goes on from where it was."),
    ),
    iconButton("close", "Discard upload", discard),
  );
}

class Upload {
  /** The same for the same files to the same recipient. */
  fingerprint = "";
  #key = ++lastKey;
  #recipient;
  #aborter = new AbortController();
  #meter = new Meter();
  #title = "Files";
  #bytes = 0;
  #total = 0;
  #isHandedOver = false;
  #restarts = 0;

  /** @param {{conversation?: string, name: string}} recipient */
  constructor(recipient) {
    this.#recipient = recipient;
  }

  /** @returns {boolean} */
  get isCancelled() {
    return this.#aborter.signal.aborted;
  }

  /** @param {Picked[]} picked */
  async run(picked) {
    if (picked.length === 0) throw new Error("There is nothing in that to send.");
    const tops = new Set(picked.map(({ path }) => path.split("/")[0]));
    this.#title = tops.size === 1 ? [...tops][0] : count(tops.size, "item");
    this.#total = bytesIn(picked);
    draw();
    // A folder is read in no order, and a guest's list has the order of arrival.
    const sorted = [...picked].sort((a, b) => byName.compare(a.path, b.path));
    const { conversation, name } = this.#recipient;
    // A phone may be locked at any moment, so each of a guest's files or folders is stored as soon as it is whole.
    const top = (/** @type {Picked} */ { path }) => (conversation ? "" : path.split("/")[0]);
    const parts = new Map(sorted.map((item) => [top(item), []]));
    for (const item of sorted) parts.get(top(item)).push(item);
    const key = await fingerprint(conversation ?? "", sorted);
    const earlier = [...running].some((job) => job.fingerprint === key) ? undefined : interrupted().find((each) => each.key === key);
    this.fingerprint = key;
    const place = earlier ?? { key, title: this.#title, name, part: 0, file: 0 };
    for (const [index, part] of [...parts.values()].entries()) {
      if (index < place.part) this.#bytes += bytesIn(part);
      else await this.#send(part, place, index === parts.size - 1);
    }
  }

  /**
   * @param {Picked[]} picked
   * @param {import("./places.js").Place} place How far it has come, which is kept up to date.
   * @param {boolean} isLast
   */
  async #send(picked, place, isLast) {
    const [{ conversation }, bytesBefore, isResumed] = [this.#recipient, this.#bytes, Boolean(place.upload)];
    place.upload ??= (await this.#afterCuts(() => post("uploads", { conversation, resumable: true }))).upload;
    const route = `uploads/${place.upload}`;
    try {
      this.#bytes += bytesIn(picked.slice(0, place.file));
      for (let isFirst = true; place.file < picked.length; place.file++, isFirst = false) {
        keepPlace(place);
        await this.#putAcrossCuts(route, picked[place.file], isResumed && isFirst);
      }
      keepPlace(place);
      this.#isHandedOver = isLast;
      draw();
      await this.#afterCuts(() => post(`${route}/send`));
      Object.assign(place, { part: place.part + 1, file: 0, upload: undefined });
      keepPlace(place);
    } catch (error) {
      if (isLeaving) throw error;
      // The other side has given up waiting for the rest of this one.
      const isLost = error.code === "notFound" && !this.#isHandedOver && (isResumed || !conversation);
      if (isLost && !this.isCancelled && this.#restarts++ < MOST_FAILURES) {
        this.#bytes = bytesBefore;
        return this.#send(picked, Object.assign(place, { file: 0, upload: undefined }), isLast);
      }
      // The first failure is the one worth showing.
      await post(`${route}/cancel`).catch(() => {});
      throw error;
    }
  }

  /**
   * For a guest, tries again for as long as the other device is out of reach.
   * @template Value
   * @param {() => Promise<Value>} attempt
   * @returns {Promise<Value>}
   */
  async #afterCuts(attempt) {
    for (;;) {
      this.#aborter.signal.throwIfAborted();
      try {
        return await attempt();
      } catch (error) {
        if (error.message !== UNREACHABLE || this.#recipient.conversation) throw error;
      }
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  /**
   * @param {string} route
   * @param {Picked} item
   * @param {boolean} mayHaveBegun
   */
  async #putAcrossCuts(route, item, mayHaveBegun) {
    const bytesBefore = this.#bytes;
    const received = async () => (await this.#afterCuts(() => get(route, { path: item.path }))).bytes;
    for (let offset = mayHaveBegun ? await received() : 0, failures = 0; ; ) {
      try {
        return await this.#put(route, item, offset, bytesBefore);
      } catch (error) {
        if (!error.isCut) throw error;
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
        const bytes = await received();
        // A file that cannot be read fails as a cut does, but gets no further.
        failures = bytes > offset ? 0 : failures + 1;
        if (failures > MOST_FAILURES) throw error;
        offset = bytes;
      }
    }
  }

  /**
   * Not fetch, which reports no progress.
   * @param {string} route
   * @param {Picked} item
   * @param {number} offset
   * @param {number} bytesBefore
   * @returns {Promise<void>}
   */
  #put(route, { path, file }, offset, bytesBefore) {
    const { signal } = this.#aborter;
    const request = new XMLHttpRequest();
    let stall;
    const advance = (bytes) => {
      this.#bytes = bytesBefore + bytes;
      draw();
      // A connection from before a phone was locked may never fail by itself.
      clearTimeout(stall);
      if (!this.#recipient.conversation) stall = setTimeout(() => request.abort(), STALL_MS);
    };
    return new Promise((resolve, reject) => {
      if (signal.aborted) return reject(signal.reason);
      const modified = file?.lastModified > 0 ? `&modified=${file.lastModified}` : "";
      request.open("PUT", `api/${route}?path=${encodeURIComponent(path)}${modified}&offset=${offset}`);
      request.responseType = "json";
      request.upload.onprogress = (event) => advance(offset + event.loaded);
      request.onload = () => {
        if (request.status !== 200) return reject(refusal(request.status, request.response));
        advance(file?.size ?? 0);
        resolve();
      };
      const cut = Object.assign(new Error(`${path} was not sent. It cannot be read, or ${UNREACHABLE}`), { isCut: true });
      request.onerror = () => reject(cut);
      request.onabort = () => reject(signal.aborted ? signal.reason : cut);
      request.onloadend = () => clearTimeout(stall);
      signal.onabort = () => request.abort();
      request.send(file?.slice(offset) ?? null);
      advance(offset);
    });
  }

  /** @returns {import("./dom.js").View} */
  view() {
    const cancel = () => {
      this.#aborter.abort();
      draw();
    };
    return h(
      "div.upload",
      { key: this.#key },
      h("span.tile", {}, icon("upload")),
      h(
        "div.words",
        {},
        h("p", {}, h("strong", {}, isolated(this.#title)), " for ", isolated(this.#recipient.name)),
        this.#meter.view("Upload", this.#bytes, this.#total),
      ),
      iconButton("close", "Cancel upload", cancel, { isDisabled: this.#isHandedOver }),
    );
  }
}
