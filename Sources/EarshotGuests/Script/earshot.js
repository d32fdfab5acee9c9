// Makes this browser a member of the Earshot session whose host has served it.
//
//   import { connect } from "./earshot.js";
//   const room = await connect({ name: () => prompt("Your name") });
//   room.on("message", ({ text, sender }) => console.log(sender.name, text));
//   await room.send("Hello");

/**
 * One running member. It is the JSON of a `Peer` in Swift, and one object for as long as it is a member.
 * @typedef {object} Member
 * @property {string} id Its device, or its browser. It is the same at every visit.
 * @property {string} name Its own word, so show it as text and never as markup.
 * @property {string} instance Tells this run from others.
 * @property {string} [host] For a guest, the `id` of the device that it has joined through.
 */

/**
 * @typedef {object} Message
 * @property {Member} sender
 * @property {string} [text] If it was sent as text.
 * @property {string} [kind] If it is a typed message.
 * @property {any} [value] That of a typed message, unless it is no JSON.
 * @property {Uint8Array} bytes
 */

/**
 * @typedef {object} FileOffer
 * @property {Member} sender
 * @property {string} name What the sending app calls it; often empty.
 * @property {string[]} names The first 16 top-level names.
 * @property {number} fileCount
 * @property {number} byteCount
 * @property {() => Promise<File[]>} accept A file in a folder has its whole path as its name.
 * @property {(reason?: string) => void} decline
 */

/** @typedef {"connected" | "interrupted" | "otherTab" | "hostLeft" | "closed"} State */

/**
 * What `room.on` tells of.
 * @typedef {object} Events
 * @property {(message: Message) => void} message Any that `onTyped` does not take. Throwing refuses it.
 * @property {(member: Member) => void} joined
 * @property {(member: Member, departure: {cause: string, unconfirmed: number}) => void} left
 * @property {(member: Member) => void} interrupted
 * @property {(member: Member) => void} resumed
 * @property {(leader: Member | undefined) => void} leader
 * @property {(offer: FileOffer) => void} files
 * @property {(state: State, error?: EarshotError) => void} state The error says why calls now reject.
 * @property {(error: EarshotError) => void} lost Something has not arrived, and no promise is left to say so.
 */

/**
 * @typedef {object} SendOptions
 * @property {Member | Member[]} [to] By default, all members.
 * @property {boolean} [confirm] Whether to wait until each recipient's app has taken it.
 */

/**
 * Values that change by themselves.
 * @template Key
 * @typedef {object} LiveMap
 * @property {ReadonlyMap<Key, any>} values
 * @property {Promise<void>} ready Resolves when the host has first told them. Other members' may follow a moment later.
 * @property {(listener: (values: ReadonlyMap<Key, any>) => void) => () => void} subscribe Now, and after each change.
 */

/**
 * @typedef {LiveMap<string> & {
 *   set: (key: string, value: any) => Promise<void>, delete: (key: string) => Promise<void>
 * }} SharedMap
 * @typedef {LiveMap<Member> & {set: (value: any) => Promise<void>}} Presence
 */

/**
 * @typedef {object} Topic
 * @property {(value: any) => Promise<void>} publish
 * @property {(listener: (value: any, sender: Member) => void) => () => void} subscribe Gives what ends it.
 */

/**
 * The group's time. An instant is a number of nanoseconds, as a `GroupClock.Instant` is in JSON.
 * @typedef {object} Clock
 * @property {() => number} now
 * @property {number} errorBound How many milliseconds it can be off.
 * @property {(instant: number) => number} millisecondsUntil
 * @property {(instant: number) => Promise<void>} sleepUntil
 */

/** @typedef {{path: string, key?: string}} Pass */
/** @typedef {{resolve: (value?: any) => void, reject: (error: any) => void}} Waiter */

const HEARTBEAT_MS = 2000;
const SILENCE_MS = 6000;
const RETRY_MS = 1000;
/** A report waits this long for a command to travel with. */
const REPORT_DELAY_MS = 50;
/** A page has this long to add its listeners, and to say how it handles a request, an offer or a topic. */
const HANDLER_DELAY_MS = 5000;
const LARGEST_REPORT = 500_000;
const LARGEST_OUTBOX = 2 << 20;
const MOST_HELD = { count: 256, size: 4 << 20 };
/** How fast two clocks may part. */
const DRIFT = 200e-6;

const utf8 = new TextEncoder();

/** The one error of this module. Its codes are those of `EarshotError` in Swift, and a few more. */
export class EarshotError extends Error {
  /**
   * @param {string} code
   * @param {string} message
   * @param {{peers?: Member[], failure?: any}} [details]
   */
  constructor(code, message, details = {}) {
    super(message);
    this.name = "EarshotError";
    this.code = code;
    /** Whom it concerns. For a send, those that were missed. */
    this.peers = details.peers ?? [];
    /** A request's own `Failure`. One that a handler throws reaches the caller. */
    this.failure = details.failure;
  }
}

/** @type {Promise<Room> | undefined} */
let joined;

/**
 * Asks to join, and resolves when the host has let this browser in. Until that room is closed, each call gives the same.
 * @param {object} options
 * @param {string | ((refusal?: EarshotError) => string | null | Promise<string>)} options.name A function is called only
 *   for a new guest, and again if the host refuses its name. With null, it gives up.
 * @param {() => void} [options.onWaiting] Called if the host has yet to answer.
 * @param {Storage} [options.storage] Where the guest is kept. With `sessionStorage`, each tab is a guest of its own.
 * @returns {Promise<Room>}
 */
export async function connect(options) {
  if (!["string", "function"].includes(typeof options?.name)) throw invalid('Call it as connect({ name: "…" }).');
  joined = (joined ?? Promise.reject()).then(
    (room) => (room.state === "closed" ? join(options) : room),
    () => join(options),
  );
  return joined;
}

async function join({ name, onWaiting = undefined, storage = undefined }) {
  const memory = new Memory(storage);
  const here = `/${location.pathname.split("/")[1]}/`;
  const recall = async () => {
    const known = memory.load("pass");
    try {
      return (
        known && { ...known, ...(await call(known, "join", { name: typeof name === "string" ? name : undefined })) }
      );
    } catch (error) {
      if (!isFinal(error)) throw error;
    }
  };
  let pass = await recall();
  for (let refusal, refusals = 0; !pass; ) {
    const typed = typeof name === "function" ? await name(refusal) : name;
    if (typeof typed !== "string") throw invalid("No name was given.");
    try {
      // Another tab may have joined while the name was typed.
      pass = (await recall()) ?? (await call({ path: here }, "join", { name: typed }));
    } catch (error) {
      if (error.code !== "invalidArgument" || typeof name !== "function") throw error;
      // A function that always gives the same would be asked for ever.
      if (++refusals === 5) throw error;
      refusal = error;
    }
  }
  memory.save("pass", pass);
  /** @type {Room} */
  const room = await new Promise((resolve, reject) => new Room({ pass, memory, onWaiting, resolve, reject }));
  // The link expires. This address does not, so it is the one to reload and to bookmark.
  history.replaceState(history.state, "", pass.path + location.href.slice((location.origin + here).length));
  return room;
}

/** This browser's side of the session. `connect` makes it. */
export class Room {
  #link;
  #inbox;
  #transfers;
  #listeners = new Listeners();
  #roster = new Roster(this.#listeners);
  #liveMaps = new LiveMaps(this.#listeners, this.#roster);
  /** @type {State} */
  #state = "interrupted";
  #requestHandlers = new Map();
  /** The commands that each new stand-in, and each tab that takes over, must be given again. */
  #wishes = new Map();

  /** @param {any} start */
  constructor({ pass, memory, onWaiting, resolve, reject }) {
    this.#link = new Link(pass, memory, {
      waiting: () => onWaiting?.(),
      startedAfresh: (hello) => this.#startAfresh(hello),
      event: (event) => this.#take(event),
      lost: (error) => this.#tellOfLoss(error),
      firstHeld: () => this.#inbox.firstHeld,
      state: (state, error) => {
        this.#state = state;
        if (state === "connected") resolve(this);
        else if (error) reject(error);
        this.#listeners.tell("state", state, error);
      },
    });
    this.#transfers = new Transfers(this.#link);
    this.#inbox = new Inbox(
      this.#link,
      (event) => this.#handlerOf(event),
      (name) => this.#endSubscription(name),
    );
  }

  /** @returns {Member} */
  get me() {
    return this.#roster.me;
  }

  /** @returns {Member} The device that has served this page. */
  get host() {
    return this.#roster.host;
  }

  /** @returns {Member[]} All but this browser, interrupted ones too. */
  get members() {
    return this.#roster.members;
  }

  /** @returns {Member | undefined} It is never a guest. */
  get leader() {
    return this.#roster.leader;
  }

  /** @returns {State} While it is interrupted, what is sent is kept. */
  get state() {
    return this.#state;
  }

  /** @returns {Clock} */
  get clock() {
    return this.#link.clock;
  }

  /**
   * @param {Member} member
   * @returns {boolean}
   */
  isInterrupted(member) {
    return this.#roster.isInterrupted(member);
  }

  /**
   * Messages wait for their listener, so none is missed while the page starts.
   * @template {keyof Events} Name
   * @param {Name} name
   * @param {Events[Name]} listener
   * @returns {() => void} Removes the listener.
   */
  on(name, listener) {
    const names = ["message", "joined", "left", "interrupted", "resumed", "leader", "files", "state", "lost"];
    if (!names.includes(name)) throw invalid(`There is no event "${name}". For a kind of message, use onTyped.`);
    return this.#listen(name, listener);
  }

  /**
   * Takes the messages of one kind. Throwing refuses the message.
   * @param {string} kind
   * @param {(value: any, sender: Member) => void} listener Gets a `Uint8Array` for a message that is no JSON.
   * @returns {() => void} Removes the listener.
   */
  onTyped(kind, listener) {
    return this.#listen(`kind ${kind}`, listener);
  }

  /**
   * Resolves when the host has queued it for every recipient. Each gets it once and in order.
   * @param {string | BufferSource} content
   * @param {SendOptions} [options]
   * @returns {Promise<void>}
   */
  async send(content, options) {
    if (typeof content === "string") return this.#send({ text: content }, options);
    if (isBytes(content)) return this.#send(encoded(content), options);
    throw invalid("send takes a string or bytes. For any other value, use sendTyped.");
  }

  /**
   * @param {string} kind That of the `Message` in Swift.
   * @param {any} value It travels as JSON, unless it is bytes.
   * @param {SendOptions} [options]
   * @returns {Promise<void>}
   */
  async sendTyped(kind, value = {}, options = {}) {
    return this.#send({ name: kind, ...encoded(value) }, options);
  }

  /**
   * Asks a member, and gives its handler's reply. A request is run at most once.
   * @param {string} kind That of the `Request` in Swift.
   * @param {any} [value]
   * @param {{to?: Member, timeout?: number}} [options] By default it goes to the host, and has 30,000 ms.
   * @returns {Promise<any>}
   */
  async request(kind, value = {}, options = {}) {
    const { to = this.host, timeout = 30_000 } = this.#checked(options, "to", "timeout");
    const milliseconds = Math.round(Math.min(Math.max(timeout, 0), 2 ** 31 - 1));
    const command = { type: "request", name: kind, to: [to], timeout: milliseconds, ...encoded(value) };
    return decoded(await this.#link.ask(command, milliseconds));
  }

  /**
   * Answers requests of one kind, in place of any earlier handler for it.
   * @param {string} kind
   * @param {(value: any, sender: Member) => any} handler It may return a promise.
   */
  handle(kind, handler) {
    this.#requestHandlers.set(kind, handler);
    this.#inbox.retry();
  }

  /**
   * Messages that go only to the members that subscribe.
   * @param {string} name The kind of the topic's `Message` in Swift.
   * @param {{keeping?: "all" | "newest"}} [options] What is kept for this page if it falls behind.
   * @returns {Topic}
   */
  topic(name, options = {}) {
    const { keeping = "all" } = this.#checked(options, "keeping");
    if (!["all", "newest"].includes(keeping)) throw invalid('keeping must be "all" or "newest".');
    const [key, newest] = [`topic ${name}`, keeping === "newest"];
    return {
      publish: async (value) => this.#link.tell({ type: "publish", name, newest, ...encoded(value) }),
      subscribe: (listener) => {
        const remove = this.#listen(key, listener);
        this.#wish(key, { type: "subscribe", name, newest }).catch(() => {});
        return () => {
          remove();
          this.#endSubscription(name);
        };
      },
    };
  }

  /**
   * A map that all members see alike. For each key the last write wins.
   * @param {string} name
   * @returns {SharedMap}
   */
  shared(name) {
    const write = async (key, json) => void (await this.#link.ask({ type: "write", name, key: String(key), json }));
    return {
      ...this.#liveMap("map", "watchMap", name),
      set: async (key, value) => write(key, toJSON(value)),
      delete: (key) => write(key, undefined),
    };
  }

  /**
   * One value for each member, which it sets itself and which goes when it leaves. Setting `undefined` takes it away.
   * @param {string} name The kind of the presence's `Message` in Swift.
   * @returns {Presence}
   */
  presence(name) {
    const set = async (value) => {
      const command = { type: "setPresence", name, ...(value === undefined ? {} : encoded(value)) };
      await this.#link.ask(command);
      this.#wishes.set(`own ${name}`, command);
    };
    return { ...this.#liveMap("presence", "watchPresence", name), set };
  }

  /**
   * Offers files to a member. It resolves when that has stored all of them.
   * @param {File | Iterable<File>} files
   * @param {{to?: Member, name?: string}} [options] By default they go to the host. The name is the offer's.
   * @returns {Promise<void>}
   */
  async sendFiles(files, options = {}) {
    this.#checked(options, "to", "name");
    await this.#transfers.send(
      files instanceof Blob ? [files] : [...files],
      options.to ?? this.host,
      options.name ?? "",
    );
  }

  /** Brings the guest back to this tab from another. That happens by itself when this tab is shown. */
  takeOver() {
    this.#link.takeOver();
  }

  /**
   * Says goodbye, after what was sent. It rejects if some of that has not arrived. The host still remembers the guest.
   * @returns {Promise<void>}
   */
  async leave() {
    if (this.state !== "closed") await this.#link.leave();
  }

  #listen(name, listener) {
    if (typeof listener !== "function") throw invalid("A listener must be a function.");
    this.#inbox.retry();
    return this.#listeners.add(name, listener);
  }

  /** A slip here would send to all, or to the host, what was meant for one. */
  #checked(options, ...known) {
    if (typeof options !== "object" || !options || Object.keys(options).some((key) => !known.includes(key))) {
      throw invalid(`The options must be an object with no more than { ${known.join(", ")} }.`);
    }
    if (Array.isArray(options)) throw invalid("Give the recipients as { to: members }.");
    if (!("to" in options)) return options;
    for (const member of [options.to].flat()) {
      if (typeof member?.instance !== "string") throw invalid(`"to" takes members from room.members, not ${member}.`);
      if (member.instance === this.me.instance) throw invalid("A guest cannot send to itself.");
    }
    return options;
  }

  async #send(content, options = {}) {
    const { to, confirm = false } = this.#checked(options, "to", "confirm");
    const command = { type: "send", to: to && [to].flat(), confirm, ...content };
    await (confirm ? this.#link.ask(command) : this.#link.tell(command));
  }

  async #wish(key, command) {
    if (this.#wishes.has(key)) return;
    this.#wishes.set(key, command);
    await this.#order(command);
  }

  /** For a command whose failure no promise of the app's would tell of. */
  async #order(command) {
    try {
      await this.#link.tell(command);
    } catch (error) {
      // The next start gives it again.
      if (["lost", "otherTab", "hostLeft"].includes(error.code)) return;
      if (this.state !== "closed") this.#tellOfLoss(error);
      throw error;
    }
  }

  /** It may be that of an earlier page. */
  #endSubscription(name) {
    if (this.#listeners.has(`topic ${name}`)) return;
    this.#wishes.delete(`topic ${name}`);
    this.#order({ type: "unsubscribe", name }).catch(() => {});
  }

  #tellOfLoss(error) {
    // After a reload, the page has yet to add its listener.
    setTimeout(() => (this.#listeners.has("lost") ? this.#listeners.tell("lost", error) : console.error(error)), 100);
  }

  #liveMap(type, commandType, name) {
    const key = `${type} ${name}`;
    const live = this.#liveMaps.open(key);
    this.#wish(key, { type: commandType, name }).catch(live.fail);
    return { values: live.values, ready: live.ready, subscribe: live.subscribe };
  }

  /** This page has a stand-in that it knows nothing of, or that another tab has used. */
  #startAfresh(hello) {
    this.#inbox.clear();
    this.#transfers.abandon();
    for (const command of this.#wishes.values()) this.#order(command).catch(() => {});
    this.#roster.reset(hello);
  }

  #take(event) {
    const { type } = event;
    if (type === "map" || type === "presence") {
      this.#liveMaps.change(event);
    } else if (type === "gap") {
      this.#tellOfLoss(fromProblem(event.problem));
    } else if (type === "files") {
      this.#transfers.download(event);
    } else if (type === "withdrawn") {
      this.#transfers.withdraw(event.number);
      this.#inbox.withdraw(event.number);
    } else if (["message", "topic", "request", "offer"].includes(type)) {
      this.#inbox.add({ ...event, peer: this.#roster.member(event.peer) });
    } else {
      this.#roster.take(event);
    }
  }

  /** @returns {(() => void) | undefined} What gives the event to the app, if that takes it. */
  #handlerOf(event) {
    const { type, name, peer: sender, text } = event;
    const to = (key, made) => (this.#listeners.has(key) ? () => this.#listeners.give(key, ...made()) : undefined);
    if (type === "topic") return to(`topic ${name}`, () => [decoded(event), sender]);
    if (type === "offer") return to("files", () => [this.#transfers.offer(event)]);
    if (type === "request") return this.#requestHandlers.has(name) ? () => this.#answer(event) : undefined;
    return (
      (name === undefined ? undefined : to(`kind ${name}`, () => [decoded(event), sender])) ??
      to("message", () => [{ sender, text, kind: name, value: parsed(event.json), bytes: bytesOf(event) }])
    );
  }

  async #answer(event) {
    const answer = this.#link.answerer(event.id);
    try {
      await answer({ json: toJSON((await this.#requestHandlers.get(event.name)(decoded(event), event.peer)) ?? {}) });
    } catch (error) {
      answer({ problem: toProblem(error) }).catch(() => {});
    }
  }
}

/** Who is in the session, with one object for each member. */
class Roster {
  me;
  host;
  leader;
  #members = new Map();
  #interrupted = new Set();
  #listeners;

  constructor(listeners) {
    this.#listeners = listeners;
  }

  get members() {
    return [...this.#members.values()];
  }

  isInterrupted({ instance }) {
    return this.#interrupted.has(instance);
  }

  member(peer) {
    if (!peer) return undefined;
    return peer.instance === this.me?.instance ? this.me : (this.#members.get(peer.instance) ?? Object.freeze(peer));
  }

  reset({ me, host, members, interrupted, leader }) {
    this.me = this.member(me);
    this.#interrupted = new Set(interrupted.map(({ instance }) => instance));
    const present = new Set(members.map(({ instance }) => instance));
    for (const peer of this.members) {
      if (!present.has(peer.instance)) this.take({ type: "left", peer, cause: "lost", count: 0 });
    }
    for (const peer of members) this.take({ type: "joined", peer });
    this.host = this.member(host);
    this.take({ type: "leader", peer: leader });
  }

  /** An event may repeat what the host's hello has said. */
  take(event) {
    const [type, member] = [event.type, this.member(event.peer)];
    if (type === "joined" && !this.#members.has(member.instance)) {
      this.#members.set(member.instance, member);
      this.#listeners.tell(type, member);
    } else if (type === "left" && this.#members.delete(member.instance)) {
      this.#interrupted.delete(member.instance);
      this.#listeners.tell(type, member, { cause: event.cause, unconfirmed: event.count });
    } else if (type === "interrupted" || type === "resumed") {
      this.#interrupted[type === "resumed" ? "delete" : "add"](member.instance);
      this.#listeners.tell(type, member);
    } else if (type === "leader" && this.leader?.instance !== member?.instance) {
      this.leader = member;
      this.#listeners.tell(type, member);
    }
  }
}

/** This page's copies of the shared maps and of presence. */
class LiveMaps {
  #all = new Map();
  #listeners;
  #roster;

  constructor(listeners, roster) {
    this.#listeners = listeners;
    this.#roster = roster;
  }

  open(key) {
    if (this.#all.has(key)) return this.#all.get(key);
    const live = { values: new Map(), isReady: false };
    live.ready = new Promise((resolve, reject) => Object.assign(live, { becomeReady: resolve, fail: reject }));
    // Few pages wait for it.
    live.ready.catch(() => {});
    live.subscribe = (listener) => {
      if (live.isReady) listener(live.values);
      return this.#listeners.add(key, listener);
    };
    this.#all.set(key, live);
    return live;
  }

  change({ type, name, changes, isWhole }) {
    const live = this.#all.get(`${type} ${name}`);
    if (!live || !(live.isReady || isWhole)) return;
    if (isWhole) live.values.clear();
    for (const { key, peer, json } of changes) {
      const place =
        key ?? [...live.values.keys()].find((each) => each.instance === peer.instance) ?? this.#roster.member(peer);
      const value = parsed(json);
      if (value === undefined) live.values.delete(place);
      else live.values.set(place, value);
    }
    live.isReady = true;
    live.becomeReady();
    this.#listeners.tell(`${type} ${name}`, live.values);
  }
}

/** Files in both directions. They pass through the host's disk. */
class Transfers {
  #link;
  /** @type {Map<number, Waiter>} Offers that are accepted, by their events. */
  #accepted = new Map();
  #withdrawn = new Set();
  #lastUpload = Promise.resolve();

  constructor(link) {
    this.#link = link;
  }

  send(files, to, name) {
    if (files.length === 0 || !files.every((file) => file instanceof File))
      throw invalid("sendFiles takes one File or more.");
    // The host holds one upload of each guest at a time.
    const sent = this.#lastUpload.then(() => this.#link.expect((number) => this.#upload(files, { to, name, number })));
    this.#lastUpload = sent.catch(() => {});
    return sent;
  }

  /** @returns {FileOffer} */
  offer({ id, peer, name, summary: { names, fileCount, byteCount } }) {
    const answer = this.#link.answerer(id);
    let files;
    const accept = () =>
      (files ??= new Promise((resolve, reject) => {
        if (this.#withdrawn.has(id)) return reject(new EarshotError("disconnected", "The offer has been withdrawn."));
        this.#accepted.set(id, { resolve, reject });
        answer({}).catch(reject);
      }));
    const decline = (reason = "") => void answer({ problem: { code: "declined", message: reason } }).catch(() => {});
    return { sender: peer, name, names, fileCount, byteCount, accept, decline };
  }

  async download({ id, number, files }) {
    const [answer, waiter] = [this.#link.answerer(id), this.#accepted.get(number)];
    try {
      if (!waiter) throw new Error("its page was reloaded or closed");
      const fetched = [];
      for (const { path, route } of files) {
        const blob = await this.#link.persistently(async () =>
          (await fetchRoute(this.#link.pass, route, { signal: this.#link.signal })).blob(),
        );
        fetched.push(new File([blob], path));
      }
      waiter.resolve(fetched);
      answer({}).catch(() => {});
    } catch (error) {
      waiter?.reject(error);
      answer({ problem: toProblem(error) }).catch(() => {});
    }
    this.#accepted.delete(number);
  }

  withdraw(id) {
    this.#accepted.get(id)?.reject(new EarshotError("disconnected", "The files have not come."));
    this.#accepted.delete(id);
    this.#withdrawn.add(id);
    if (this.#withdrawn.size > MOST_HELD.count) this.#withdrawn.delete(this.#withdrawn.values().next().value);
  }

  abandon() {
    for (const waiter of drained(this.#accepted)) waiter.reject(new EarshotError("lost", "The transfer was cut off."));
    this.#withdrawn.clear();
  }

  async #upload(files, fields) {
    const { pass } = this.#link;
    const bytes = files.reduce((sum, { size }) => sum + size, 0);
    // A cut fails the whole upload, so it starts over.
    const id = await this.#link.persistently(async () => {
      const { upload } = await call(pass, "uploads", { ...fields, bytes });
      const taken = new Set();
      for (const file of files) {
        const path = distinctPath(file.webkitRelativePath || file.name, taken);
        const query = `&path=${encodeURIComponent(path)}&modified=${file.lastModified}`;
        await fetchRoute(pass, `uploads/${upload}`, { method: "PUT", body: file, signal: this.#link.signal }, query);
      }
      return upload;
    });
    await call(pass, `uploads/${id}/send`, {});
  }
}

/** The app's listeners, by name. */
class Listeners {
  #all = new Map();

  add(name, listener) {
    const entry = { listener };
    this.#all.set(name, [...(this.#all.get(name) ?? []), entry]);
    return () =>
      void this.#all.set(
        name,
        this.#all.get(name).filter((each) => each !== entry),
      );
  }

  has(name) {
    return this.#all.get(name)?.length > 0;
  }

  /** What a listener throws reaches the caller. */
  give(name, ...values) {
    for (const { listener } of this.#all.get(name) ?? []) listener(...values);
  }

  tell(name, ...values) {
    for (const { listener } of this.#all.get(name) ?? []) {
      try {
        listener(...values);
      } catch (error) {
        console.error(error);
      }
    }
  }
}

/** Gives each message, request and offer to the app once, and holds those that have no handler yet. */
class Inbox {
  #link;
  #handlerOf;
  #giveUpTopic;
  #held = [];
  #isRetryDue = false;

  constructor(link, handlerOf, giveUpTopic) {
    this.#giveUpTopic = giveUpTopic;
    this.#link = link;
    this.#handlerOf = handlerOf;
  }

  add(event) {
    const isQuestion = event.type === "request" || event.type === "offer";
    if (this.#link.hasJudged(event.id)) {
      // An earlier page began on it. If that has answered too, its answer comes first.
      if (isQuestion) this.#refuse(event, "its page was reloaded or closed");
      return;
    }
    if (!this.#isRetryDue && this.#deliver(event)) return;
    const size = [event, ...this.#held].reduce((sum, each) => sum + sizeOf(each), 0);
    if (this.#held.length >= MOST_HELD.count || size > MOST_HELD.size)
      return this.#refuse(event, "its page does not take it");
    this.#held.push(event);
    if (event.type === "message") return;
    setTimeout(() => {
      if (this.#release(event.id)) this.#refuse(event, "its page has no handler for it");
    }, HANDLER_DELAY_MS);
  }

  get firstHeld() {
    return this.#held[0]?.id ?? Infinity;
  }

  /** Later, so that a page can add all its listeners first. */
  retry() {
    if (this.#isRetryDue) return;
    this.#isRetryDue = true;
    queueMicrotask(() => {
      this.#isRetryDue = false;
      this.#held = this.#held.filter((event) => !this.#deliver(event));
    });
  }

  withdraw(id) {
    if (this.#release(id)) this.#link.judge(id);
  }

  /** The host sends again what it still has. */
  clear() {
    this.#held = [];
  }

  #release(id) {
    const index = this.#held.findIndex((event) => event.id === id);
    return index >= 0 && this.#held.splice(index, 1).length > 0;
  }

  #deliver(event) {
    const handler = this.#link.isOurs ? this.#handlerOf(event) : undefined;
    if (!handler) return false;
    try {
      handler();
      this.#link.judge(event.id);
    } catch (error) {
      console.error(error);
      this.#refuse(event, toProblem(error).message);
    }
    return true;
  }

  #refuse({ id, type, name }, message) {
    if (type === "topic") this.#giveUpTopic(name);
    if (type === "request" || type === "offer") {
      this.#link
        .answerer(id)({ problem: { code: "notListening", message } })
        .catch(() => {});
    }
    this.#link.judge(id, message);
  }
}

/** The commands for the host, from a call until its promise is settled. They outlast a reload. */
class Outbox {
  /** The stand-in that all numbers count for. */
  run;
  /** The number of the first command that the host is not known to have. */
  first = 1;
  #commands = [];
  #size = 0;
  /** Those that wait for their numbers, until the host has said how far it is. Undefined once it has. */
  #unnumbered = [];
  /** @type {Map<number, Waiter>} Those of uploads have negative numbers. */
  #results = new Map();
  #isSaveDue = false;
  #memory;
  #tellOfLoss;

  constructor(memory, tellOfLoss) {
    this.#memory = memory;
    this.#tellOfLoss = tellOfLoss;
  }

  get isEmpty() {
    return this.#commands.length === 0;
  }

  /** What fits into one report. */
  get batch() {
    let size = 0;
    return this.#commands.slice(0, 256).filter((each) => (size += each.size) <= LARGEST_REPORT);
  }

  /** Goes on where the last page stopped. */
  load() {
    const { run, first = 1, commands = [], isLost = false } = this.#memory.load("outbox") ?? {};
    [this.run, this.first, this.#unnumbered] = [run, first, []];
    this.#commands = commands.map((command) => ({ command, size: utf8.encode(toJSON(command)).length }));
    this.#size = this.#commands.reduce((sum, { size }) => sum + size, 0);
    if (isLost) this.#tellOfLoss(new EarshotError("lost", "What the last page sent last may not have arrived."));
  }

  startOver(run, error) {
    this.abandon(error);
    [this.run, this.first] = [run, 1];
    this.save();
  }

  /** The host has carried out so many. Another tab, or storage that was cleared, may have kept that from us. */
  resume(taken) {
    const waiting = this.#unnumbered ?? [];
    this.#unnumbered = undefined;
    if (taken >= this.first + this.#commands.length) this.acknowledge({ taken, failures: {} });
    for (const entry of waiting) this.#number(entry);
  }

  /**
   * @param {object} command
   * @param {Waiter} waiter
   * @param {boolean} hasResult Whether it ends with an event, and not when the host has taken it.
   */
  add(command, waiter, hasResult) {
    const size = utf8.encode(toJSON(command)).length;
    if (size > LARGEST_REPORT)
      throw new EarshotError("tooLarge", "A browser may send 256 KiB at a time. Send more as a file.");
    if (this.#size + size > LARGEST_OUTBOX)
      throw new EarshotError("busy", "2 MiB are waiting to be sent. Await each send.");
    this.#size += size;
    const entry = { command, size, waiter, hasResult };
    if (this.#unnumbered) this.#unnumbered.push(entry);
    else this.#number(entry);
  }

  /** For a result that no command asks for. `begin` gets its number. */
  expect(begin) {
    const number = -1 - Math.floor(Math.random() * 2 ** 40);
    return new Promise((resolve, reject) => {
      this.#results.set(number, { resolve, reject });
      begin(number).catch((error) => this.#results.delete(number) && reject(error));
    });
  }

  acknowledge({ taken, failures }) {
    const first = this.first;
    if (taken < first) return;
    this.first = taken + 1;
    for (const [index, { size, waiter, hasResult }] of this.#commands.splice(0, this.first - first).entries()) {
      const [number, problem] = [first + index, failures[first + index]];
      this.#size -= size;
      if (!problem && (hasResult || !waiter)) continue;
      if (!hasResult) this.#results.set(number, waiter);
      this.settle({ number, problem });
    }
    this.save();
  }

  /** With no waiter, an earlier page has asked. */
  settle(result) {
    const waiter = this.#results.get(result.number);
    this.#results.delete(result.number);
    if (result.problem) (waiter?.reject ?? this.#tellOfLoss)(fromProblem(result.problem));
    else waiter?.resolve(result);
  }

  abandon(error) {
    for (const { waiter } of [...this.#commands.splice(0), ...(this.#unnumbered?.splice(0) ?? [])])
      waiter?.reject(error);
    for (const waiter of drained(this.#results)) waiter.reject(error);
    this.#size = 0;
  }

  /** Once for all that one turn of the page has added. */
  save() {
    if (this.#isSaveDue) return;
    this.#isSaveDue = true;
    queueMicrotask(() => {
      this.#isSaveDue = false;
      if (!this.#memory.isOurs) return;
      const [run, first, commands] = [this.run, this.first, this.#commands.map(({ command }) => command)];
      // With no room for the commands, the next page must at least know that they are lost.
      if (!this.#memory.save("outbox", { run, first, commands })) {
        this.#memory.save("outbox", { run, first: first + commands.length, commands: [], isLost: true });
      }
    });
  }

  #number(entry) {
    if (entry.hasResult) this.#results.set(this.first + this.#commands.length, entry.waiter);
    this.#commands.push(entry);
    this.save();
  }
}

/**
 * The connection to this guest's stand-in on the host: numbered events come over a stream, and numbered commands go in
 * reports. It is made again after each cut, until the visit is over or another tab has the guest.
 */
class Link {
  clock = new GroupClock();
  #memory;
  #owner;
  #outbox;
  /** @type {State | undefined} Undefined until it is first let in. */
  #state;
  /** Why it has stopped. */
  #error;
  /** The last event that has come. Undefined until this page has been sent the start. */
  #received;
  #reported = 0;
  #isGreeted = false;
  #isClosing = false;
  /** Whether the page may still be adding its listeners. */
  #isStarting = true;
  /** @type {Map<number, string | undefined>} */
  #verdicts = new Map();
  /** @type {AbortController | undefined} Ends the stream, and the report under way. */
  #connection;
  #isReporting = false;
  #reportTimer;
  #lastHeard = 0;
  #lastReport = 0;
  #patience = SILENCE_MS;

  /**
   * @param {Pass} pass
   * @param {Memory} memory
   * @param {Record<string, Function>} owner
   */
  constructor(pass, memory, owner) {
    this.pass = pass;
    this.#memory = memory;
    this.#owner = owner;
    this.#outbox = new Outbox(memory, owner.lost);
    setInterval(() => this.#watch(), HEARTBEAT_MS / 2);
    const wake = () => {
      if (this.#connection && !memory.isOurs) this.#yield();
      if (this.#state === "otherTab" && !document.hidden) this.takeOver();
      else this.#watch();
    };
    document.addEventListener("visibilitychange", wake);
    for (const type of ["pageshow", "focus", "online"]) addEventListener(type, wake);
    this.#claim();
  }

  get isOurs() {
    return this.#memory.isOurs;
  }

  /** Aborts at the next cut, which a fetch would not notice for minutes. */
  get signal() {
    if (this.#connection) return this.#connection.signal;
    const cut = new AbortController();
    cut.abort();
    return cut.signal;
  }

  takeOver() {
    if (this.#state !== "otherTab") return;
    this.#claim();
    this.#setState("interrupted");
  }

  /** Resolves when the host has carried it out. */
  async tell(command) {
    await new Promise((resolve, reject) => this.#queue(command, { resolve, reject }, false));
  }

  /** Resolves with the event that has its result. */
  async ask(command, timeout = Infinity) {
    let timer;
    try {
      return await new Promise((resolve, reject) => {
        this.#queue(command, { resolve, reject }, true);
        // The host keeps the time too, but cannot say so while it is out of reach.
        const giveUp = () => reject(new EarshotError("timedOut", "No answer came in time."));
        if (timeout + RETRY_MS < 2 ** 31) timer = setTimeout(giveUp, timeout + RETRY_MS);
      });
    } finally {
      clearTimeout(timer);
    }
  }

  expect(begin) {
    if (this.#error) throw this.#error;
    return this.#outbox.expect(begin);
  }

  /** An event's number means nothing to a later stand-in. */
  answerer(event) {
    const { run } = this.#outbox;
    return async (fields) => {
      if (run !== this.#outbox.run) throw lostVisit();
      await this.tell({ type: "answer", event, ...fields });
    };
  }

  hasJudged(event) {
    return this.#verdicts.has(event);
  }

  judge(event, refusal) {
    this.#verdicts.set(event, refusal);
    this.#memory.save("verdicts", { run: this.#outbox.run, verdicts: [...this.#verdicts] });
    this.#reportSoon();
  }

  /** Tries again after each cut, for as long as this visit lasts. */
  async persistently(attempt) {
    // A file that cannot be read fails as a cut does, but with the link still up.
    for (let run = this.#outbox.run, failures = 0; ; await sleep(RETRY_MS)) {
      const { signal } = this;
      try {
        return await attempt();
      } catch (error) {
        const isCut = !(error instanceof EarshotError) || error.code === "unreachable";
        if (!signal.aborted) failures++;
        if (!isCut || failures > 3 || run !== this.#outbox.run || this.#error) throw this.#error ?? error;
      }
    }
  }

  async leave() {
    try {
      if (this.#state !== "hostLeft") await this.ask({ type: "leave" }, SILENCE_MS);
    } finally {
      this.#stop("closed", new EarshotError("left", "You have left."));
    }
  }

  #queue(command, waiter, hasResult) {
    if (this.#error) throw this.#error;
    if ("name" in command && typeof command.name !== "string")
      throw invalid("The kind or name must come first, as a string.");
    this.#outbox.add(command, waiter, hasResult);
    queueMicrotask(() => this.#report());
  }

  /** Makes this page the guest's. */
  #claim() {
    this.#memory.claim();
    this.#outbox.load();
    [this.#received, this.#isGreeted, this.#error] = [undefined, false, undefined];
    const { run, verdicts = [] } = this.#memory.load("verdicts") ?? {};
    this.#verdicts = new Map(run === this.#outbox.run ? verdicts : []);
    this.#open();
  }

  #open() {
    this.#connection?.abort();
    const connection = (this.#connection = new AbortController());
    const position = this.#received === undefined ? "" : `&run=${this.#outbox.run}&after=${this.#received}`;
    const source = new EventSource(`${address(this.pass, "events")}&page=${this.#memory.page}${position}`);
    connection.signal.onabort = () => source.close();
    this.#lastHeard = Date.now();
    const on = (name, take) =>
      source.addEventListener(name, (/** @type {MessageEvent} */ { data, lastEventId }) => {
        this.#lastHeard = Date.now();
        if (name !== "hello") this.#patience = SILENCE_MS;
        if (!this.isOurs) this.#yield();
        else take(JSON.parse(data), Number(lastEventId));
      });
    const early = [];
    on("hello", (hello) => {
      this.#greet(hello);
      if (this.#isGreeted) for (const [event, id] of early.splice(0)) this.#take(event, id);
    });
    on("event", (event, id) => (this.#isGreeted ? this.#take(event, id) : early.push([event, id])));
    on("end", (problem) => this.#fail(fromProblem(problem)));
    // A tab in the background gets its events on time, and its timers only now and then.
    on("beat", () => this.#watch());
    source.onerror = () => this.#reconnect();
  }

  #greet(hello) {
    if (hello.me.instance !== this.#outbox.run) {
      // A host that has said goodbye has left nothing open.
      if (this.#state ? !this.#error : !this.#outbox.isEmpty) this.#owner.lost(lostVisit());
      this.#error = undefined;
      this.#outbox.startOver(hello.me.instance, lostVisit());
      this.#verdicts.clear();
      this.#isGreeted = false;
    }
    if (!this.#isGreeted) this.#received = this.#reported = 0;
    if (!hello.members) {
      if (hello.isWaiting && !this.#state) this.#owner.waiting();
      return;
    }
    if (!this.#isGreeted) {
      this.#outbox.resume(hello.taken);
      this.#owner.startedAfresh(hello);
    }
    [this.#isGreeted, this.#isClosing] = [true, false];
    this.clock.startOver();
    this.#report();
  }

  #take(event, id) {
    this.#received = id;
    if (event.type === "closing") this.#isClosing = true;
    else if (event.type === "result") this.#outbox.settle(event);
    else this.#owner.event({ ...event, id });
    if (this.#acknowledgeable - this.#reported >= 32 || sizeOf(event) > 32 << 10) this.#report();
    else this.#reportSoon();
  }

  /** While the page starts, a backlog is better left with the host than refused here. */
  get #acknowledgeable() {
    return Math.min(this.#received, this.#isStarting ? this.#owner.firstHeld() - 1 : Infinity);
  }

  #reportSoon() {
    this.#reportTimer ??= setTimeout(() => this.#report(), REPORT_DELAY_MS);
  }

  /** One at a time, which keeps the commands in order. */
  async #report() {
    clearTimeout(this.#reportTimer);
    this.#reportTimer = undefined;
    const connection = this.#connection;
    if (this.#isReporting || !this.#isGreeted || !connection) return;
    const [{ run, first, batch }, received] = [this.#outbox, this.#acknowledgeable];
    const room = 16 + (LARGEST_REPORT - batch.reduce((sum, { size }) => sum + size, 0)) / 1000;
    const due = () => [...this.#verdicts].filter(([event]) => event <= this.#acknowledgeable);
    const verdicts = due()
      .slice(0, room)
      .map(([event, refusal]) => ({ event, refusal: refusal?.slice(0, 200) }));
    const commands = batch.map(({ command }) => command);
    const report = { page: this.#memory.page, run, first, received, verdicts, commands };
    [this.#isReporting, this.#reported, this.#lastReport] = [true, received, Date.now()];
    // The host takes no commands from a page that is far behind with its events.
    let isHeldBack = false;
    try {
      const sent = performance.now();
      const answer = await call(this.pass, "report", report, connection.signal);
      if (connection.signal.aborted) return;
      this.clock.add(answer, sent, performance.now());
      for (const { event } of verdicts) this.#verdicts.delete(event);
      isHeldBack = batch.length > 0 && answer.taken < first;
      this.#outbox.acknowledge(answer);
      if (this.clock.isSettled && !this.#error) this.#setState("connected");
    } catch (error) {
      if (!connection.signal.aborted) this.#fail(error);
    } finally {
      this.#isReporting = false;
      const news = this.#acknowledgeable - this.#reported;
      if (!isHeldBack && (!this.#outbox.isEmpty || !this.clock.isSettled || news >= 32)) this.#report();
      else if (isHeldBack || news > 0 || due().length > 0) this.#reportSoon();
    }
  }

  #watch() {
    if (!this.#connection) return;
    if (Date.now() - this.#lastHeard > this.#patience) {
      // One large event on a slow network looks like silence.
      this.#patience = Math.min(this.#patience * 2, 8 * SILENCE_MS);
      this.#reconnect();
    } else if (Date.now() - this.#lastReport >= HEARTBEAT_MS - 200) {
      this.#report();
    }
  }

  #fail(error) {
    if (error.code === "otherTab") this.#yield();
    else if (error.code === "hostLeft" && this.#state) this.#reconnect(error);
    else if (isFinal(error)) this.#stop("closed", error);
    else this.#reconnect();
  }

  /** A host that has stopped may be started again, so the page goes on trying. */
  async #reconnect(farewell = this.#isClosing && new EarshotError("hostLeft", "The host has stopped.")) {
    if (!this.#connection) return;
    this.#connection.abort();
    this.#connection = undefined;
    if (farewell && this.#state) this.#stop("hostLeft", farewell);
    else if (this.#state && this.#state !== "hostLeft") this.#setState("interrupted");
    const isWanted = () => !this.#connection && (!this.#error || this.#state === "hostLeft");
    for (let pause = RETRY_MS / 4; ; pause = RETRY_MS) {
      await sleep(pause);
      if (!isWanted()) return;
      if (!this.isOurs) return this.#yield();
      try {
        // Only a visit that was lost is begun again. Any other end is the host's answer.
        await call(this.pass, "here", {}).catch((error) =>
          error.code === "lost" ? call(this.pass, "join", {}) : Promise.reject(error),
        );
        if (isWanted()) this.#open();
        return;
      } catch (error) {
        if (error.code === "hostLeft" && this.#state) this.#stop("hostLeft", error);
        else if (isFinal(error)) return this.#stop("closed", error);
      }
    }
  }

  #yield() {
    this.#stop(
      "otherTab",
      new EarshotError("otherTab", "This guest is now in another tab, which sends what was waiting."),
    );
  }

  #stop(state, error) {
    if (this.#state === "closed") return;
    this.#connection?.abort();
    this.#connection = undefined;
    this.#error = error;
    this.#outbox.abandon(error);
    if (state !== "otherTab") this.#outbox.save();
    this.#setState(state, error);
  }

  #setState(state, error) {
    if (this.#state === state) return;
    if (!this.#state) setTimeout(() => (this.#isStarting = false), HANDLER_DELAY_MS);
    this.#state = state;
    this.#owner.state(state, error);
  }
}

/**
 * The host read its clock between a report's sending and its answer, which bounds the offset whatever each way's delay
 * was. The bounds of all answers hold together, so the quickest in each direction decides.
 */
class GroupClock {
  #low = -Infinity;
  #high = Infinity;
  #offset = 0;
  #measuredAt = 0;
  #samples = 0;
  /** The last few reports: as this script saw them, and as the browser's network code did. */
  #answers = [];
  #timings = [];

  constructor() {
    // On a busy phone, most of the delay is in getting from a script to the network and back.
    new PerformanceObserver((list) => {
      const reports = list.getEntries().filter(({ name }) => name.includes("/api/report?"));
      this.#timings = [...this.#timings, ...reports].slice(-4);
      this.#refine();
    }).observe({ type: "resource" });
  }

  get isSettled() {
    return this.#samples >= 4;
  }

  get errorBound() {
    return (this.#high - this.#low) / 2 + (performance.now() - this.#measuredAt) * DRIFT;
  }

  now() {
    return Math.round((performance.now() + this.#offset) * 1e6);
  }

  millisecondsUntil(instant) {
    return (instant - this.now()) / 1e6;
  }

  async sleepUntil(instant) {
    if (!Number.isFinite(instant)) throw invalid(`An instant is a number, not ${instant}.`);
    // In steps, so that it follows corrections.
    while (this.millisecondsUntil(instant) > 0) await sleep(Math.min(this.millisecondsUntil(instant), 250));
  }

  /** A browser's clock may stand still while its phone sleeps. */
  startOver() {
    [this.#low, this.#high, this.#samples, this.#answers] = [-Infinity, Infinity, 0, []];
  }

  add({ time, timeError }, sent, answered) {
    this.#samples++;
    if (time === undefined) return;
    const answer = { time: time / 1e6, timeError, sent, answered };
    this.#answers = [...this.#answers, answer].slice(-4);
    this.#narrow(answer, sent, answered);
    this.#refine();
  }

  #refine() {
    this.#answers = this.#answers.filter((answer) => {
      const within = this.#timings.filter(
        ({ startTime, requestStart, responseStart }) =>
          answer.sent <= startTime &&
          startTime <= requestStart &&
          requestStart < responseStart &&
          responseStart <= answer.answered,
      );
      if (within.length === 1) this.#narrow(answer, within[0].requestStart, within[0].responseStart);
      return within.length === 0;
    });
  }

  #narrow({ time, timeError }, sent, answered) {
    const now = performance.now();
    // Browsers round their times, some of them to a millisecond.
    const slack = timeError + 1 + (now - sent) * DRIFT;
    const [low, high] = [time - answered - slack, time - sent + slack];
    const drift = (now - this.#measuredAt) * DRIFT;
    const agrees = this.#low - drift <= high && this.#high + drift >= low;
    this.#low = agrees ? Math.max(low, this.#low - drift) : low;
    this.#high = agrees ? Math.min(high, this.#high + drift) : high;
    [this.#offset, this.#measuredAt] = [(this.#low + this.#high) / 2, now];
  }
}

/** What outlasts the page. A browser may deny that, or have no room. */
class Memory {
  /** Tells this page from those in other tabs, and from those before a reload. */
  page = crypto.getRandomValues(new Uint32Array(4)).join("-");
  #storage;

  constructor(storage) {
    this.#storage = () => storage ?? localStorage;
  }

  /** False once another tab has claimed the guest, even if the host has not said so yet. */
  get isOurs() {
    return (this.load("page") ?? this.page) === this.page;
  }

  claim() {
    // With the storage full, the last page's claim must still go.
    if (!this.save("page", this.page)) this.save("page", null);
  }

  load(name) {
    try {
      return JSON.parse(this.#storage().getItem(`earshot.1.${name}`));
    } catch {
      return null;
    }
  }

  save(name, value) {
    try {
      this.#storage().setItem(`earshot.1.${name}`, JSON.stringify(value));
      return true;
    } catch {
      return false;
    }
  }
}

/** Phones give every photo from the camera the same name. */
function distinctPath(path, taken) {
  let distinct = path;
  for (let number = 1; taken.has(distinct); number++) distinct = path.replace(/(\.[^./]*)?$/, ` (${number})$&`);
  taken.add(distinct);
  return distinct;
}

function address(pass, route) {
  return `${pass.path}api/${route}?key=${pass.key ?? ""}`;
}

async function fetchRoute(pass, route, options = {}, query = "") {
  const response = await fetch(address(pass, route) + query, options).catch(() => null);
  if (response?.ok) return response;
  const problem = await response?.json().catch(() => null);
  throw problem ? fromProblem(problem) : unreachable();
}

/** A POST that gives up, since one to a host that is out of reach would hang for minutes. */
async function call(pass, route, fields, signal) {
  const [body, stop] = [toJSON(fields), new AbortController()];
  const abort = () => stop.abort();
  const timer = setTimeout(abort, SILENCE_MS + body.length / 20);
  signal?.addEventListener("abort", abort);
  try {
    const response = await fetchRoute(pass, route, { method: "POST", body, signal: stop.signal });
    return await response.json().catch(() => Promise.reject(unreachable()));
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
  }
}

function isFinal({ code }) {
  const codes = ["wrongToken", "wrongKey", "declined", "timedOut", "sessionFull", "removed", "left", "disconnected"];
  return [...codes, "invalidData", "hostLeft"].includes(code);
}

const invalid = (message) => new EarshotError("invalidArgument", message);
const unreachable = () => new EarshotError("unreachable", "The host cannot be reached. Is this the same network?");
const lostVisit = () =>
  new EarshotError("lost", "The guest was away for too long, or the host was restarted. What was on its way is lost.");
const fromProblem = ({ code, message, peers, json }) =>
  new EarshotError(code, message, { peers, failure: parsed(json) });
const isBytes = (value) => ArrayBuffer.isView(value) || value instanceof ArrayBuffer;
const sizeOf = ({ text, json, bytes }) => (text ?? json ?? bytes ?? "").length;
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
/** Half of a surrogate pair, as cutting a text can leave, is no Unicode. */
const wellFormed = (text) => new TextDecoder("utf-8", { ignoreBOM: true }).decode(utf8.encode(text));

function drained(map) {
  const values = [...map.values()];
  map.clear();
  return values;
}

function toProblem(error) {
  const json = error?.failure === undefined ? undefined : JSON.stringify(error.failure);
  return { code: "requestFailed", message: String(error?.message ?? error), json };
}

function toJSON(value) {
  const json = JSON.stringify(value, (_, each) => (typeof each === "string" ? wellFormed(each) : each));
  if (json === undefined) throw invalid("That value cannot be written as JSON.");
  return json;
}

function encoded(value) {
  if (!isBytes(value)) return { json: toJSON(value) };
  const bytes = value.buffer ? new Uint8Array(value.buffer, value.byteOffset, value.byteLength) : new Uint8Array(value);
  return { bytes: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")) };
}

function parsed(json) {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

function bytesOf({ text, json, bytes }) {
  return bytes === undefined ? utf8.encode(text ?? json) : Uint8Array.from(atob(bytes), (each) => each.charCodeAt(0));
}

function decoded(event) {
  const value = parsed(event.json);
  return value === undefined ? bytesOf(event) : value;
}
