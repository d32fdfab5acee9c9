// Hands files to the program, which sends them on, and shows how far that has come.

import { post, refusal, UNREACHABLE } from "./api.js";
import { iconButton, Meter } from "./controls.js";
import { byID, h, isolated, render } from "./dom.js";
import { toast } from "./feedback.js";
import { count } from "./format.js";
import { icon } from "./icons.js";

/** @typedef {import("./picking.js").Picked} Picked */

/** @type {Set<Upload>} */
const running = new Set();
const byName = new Intl.Collator(undefined, { numeric: true });
let lastKey = 0;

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
    draw();
  }
}

function draw() {
  const views = [...running].filter((job) => !job.isCancelled).map((job) => job.view());
  render(byID("uploads"), views);
  // Only this page has the files until they are all across.
  window.onbeforeunload = views.length > 0 ? (event) => event.preventDefault() : null;
}

class Upload {
  #key = ++lastKey;
  #recipient;
  #aborter = new AbortController();
  #meter = new Meter();
  #title = "Files";
  #bytes = 0;
  #total = 0;
  #isHandedOver = false;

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
    this.#total = picked.reduce((sum, { file }) => sum + (file?.size ?? 0), 0);
    draw();
    const route = `uploads/${(await post("uploads", { conversation: this.#recipient.conversation })).upload}`;
    try {
      // A folder is read in no order, and a guest's list has the order of arrival.
      for (const item of [...picked].sort((a, b) => byName.compare(a.path, b.path))) await this.#put(route, item);
      this.#isHandedOver = true;
      draw();
      await post(`${route}/send`);
    } catch (error) {
      // The first failure is the one worth showing.
      await post(`${route}/cancel`).catch(() => {});
      throw error;
    }
  }

  /**
   * Not fetch, which reports no progress.
   * @param {string} route
   * @param {Picked} item
   * @returns {Promise<void>}
   */
  #put(route, { path, file }) {
    const { signal } = this.#aborter;
    const bytesBefore = this.#bytes;
    const advance = (bytes) => {
      this.#bytes = bytesBefore + bytes;
      draw();
    };
    return new Promise((resolve, reject) => {
      if (signal.aborted) return reject(signal.reason);
      const request = new XMLHttpRequest();
      const modified = file?.lastModified > 0 ? `&modified=${file.lastModified}` : "";
      request.open("PUT", `api/${route}?path=${encodeURIComponent(path)}${modified}`);
      request.responseType = "json";
      request.upload.onprogress = (event) => advance(event.loaded);
      request.onload = () => {
        if (request.status !== 200) return reject(refusal(request.status, request.response));
        advance(file?.size ?? 0);
        resolve();
      };
      request.onerror = () => reject(new Error(`${path} was not sent. It cannot be read, or ${UNREACHABLE}`));
      request.onabort = () => reject(signal.reason);
      signal.onabort = () => request.abort();
      request.send(file ?? null);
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
