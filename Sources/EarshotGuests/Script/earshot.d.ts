/**
 * Asks to join, and resolves when the host has let this browser in. Until that room is closed, each call gives the same.
 * @param {object} options
 * @param {string | ((refusal?: EarshotError) => string | null | Promise<string>)} options.name A function is called only
 *   for a new guest, and again if the host refuses its name. With null, it gives up.
 * @param {() => void} [options.onWaiting] Called if the host has yet to answer.
 * @param {Storage} [options.storage] Where the guest is kept. With `sessionStorage`, each tab is a guest of its own.
 * @returns {Promise<Room>}
 */
export function connect(options: {
    name: string | ((refusal?: EarshotError) => string | null | Promise<string>);
    onWaiting?: () => void;
    storage?: Storage;
}): Promise<Room>;
/** The one error of this module. Its codes are those of `EarshotError` in Swift, and a few more. */
export class EarshotError extends Error {
    /**
     * @param {string} code
     * @param {string} message
     * @param {{peers?: Member[], failure?: any}} [details]
     */
    constructor(code: string, message: string, details?: {
        peers?: Member[];
        failure?: any;
    });
    code: string;
    /** Whom it concerns. For a send, those that were missed. */
    peers: Member[];
    /** A request's own `Failure`. One that a handler throws reaches the caller. */
    failure: any;
}
/** This browser's side of the session. `connect` makes it. */
export class Room {
    /** @param {any} start */
    constructor({ pass, memory, onWaiting, resolve, reject }: any);
    /** @returns {Member} */
    get me(): Member;
    /** @returns {Member} The device that has served this page. */
    get host(): Member;
    /** @returns {Member[]} All but this browser, interrupted ones too. */
    get members(): Member[];
    /** @returns {Member | undefined} It is never a guest. */
    get leader(): Member;
    /** @returns {State} While it is interrupted, what is sent is kept. */
    get state(): State;
    /** @returns {Clock} */
    get clock(): Clock;
    /**
     * @param {Member} member
     * @returns {boolean}
     */
    isInterrupted(member: Member): boolean;
    /**
     * Messages wait for their listener, so none is missed while the page starts.
     * @template {keyof Events} Name
     * @param {Name} name
     * @param {Events[Name]} listener
     * @returns {() => void} Removes the listener.
     */
    on<Name extends keyof Events>(name: Name, listener: Events[Name]): () => void;
    /**
     * Takes the messages of one kind. Throwing refuses the message.
     * @param {string} kind
     * @param {(value: any, sender: Member) => void} listener Gets a `Uint8Array` for a message that is no JSON.
     * @returns {() => void} Removes the listener.
     */
    onTyped(kind: string, listener: (value: any, sender: Member) => void): () => void;
    /**
     * Resolves when the host has queued it for every recipient. Each gets it once and in order.
     * @param {string | BufferSource} content
     * @param {SendOptions} [options]
     * @returns {Promise<void>}
     */
    send(content: string | BufferSource, options?: SendOptions): Promise<void>;
    /**
     * @param {string} kind That of the `Message` in Swift.
     * @param {any} value It travels as JSON, unless it is bytes.
     * @param {SendOptions} [options]
     * @returns {Promise<void>}
     */
    sendTyped(kind: string, value?: any, options?: SendOptions): Promise<void>;
    /**
     * Asks a member, and gives its handler's reply. A request is run at most once.
     * @param {string} kind That of the `Request` in Swift.
     * @param {any} [value]
     * @param {{to?: Member, timeout?: number}} [options] By default it goes to the host, and has 30,000 ms.
     * @returns {Promise<any>}
     */
    request(kind: string, value?: any, options?: {
        to?: Member;
        timeout?: number;
    }): Promise<any>;
    /**
     * Answers requests of one kind, in place of any earlier handler for it.
     * @param {string} kind
     * @param {(value: any, sender: Member) => any} handler It may return a promise.
     */
    handle(kind: string, handler: (value: any, sender: Member) => any): void;
    /**
     * Messages that go only to the members that subscribe.
     * @param {string} name The kind of the topic's `Message` in Swift.
     * @param {{keeping?: "all" | "newest"}} [options] What is kept for this page if it falls behind.
     * @returns {Topic}
     */
    topic(name: string, options?: {
        keeping?: "all" | "newest";
    }): Topic;
    /**
     * A map that all members see alike. For each key the last write wins.
     * @param {string} name
     * @returns {SharedMap}
     */
    shared(name: string): SharedMap;
    /**
     * One value for each member, which it sets itself and which goes when it leaves. Setting `undefined` takes it away.
     * @param {string} name The kind of the presence's `Message` in Swift.
     * @returns {Presence}
     */
    presence(name: string): Presence;
    /**
     * Offers files to a member. It resolves when that has stored all of them.
     * @param {File | Iterable<File>} files
     * @param {{to?: Member, name?: string}} [options] By default they go to the host. The name is the offer's.
     * @returns {Promise<void>}
     */
    sendFiles(files: File | Iterable<File>, options?: {
        to?: Member;
        name?: string;
    }): Promise<void>;
    /** Brings the guest back to this tab from another. That happens by itself when this tab is shown. */
    takeOver(): void;
    /**
     * Says goodbye, after what was sent. It rejects if some of that has not arrived. The host still remembers the guest.
     * @returns {Promise<void>}
     */
    leave(): Promise<void>;
    #private;
}
/**
 * One running member. It is the JSON of a `Peer` in Swift, and one object for as long as it is a member.
 */
export type Member = {
    /**
     * Its device, or its browser. It is the same at every visit.
     */
    id: string;
    /**
     * Its own word, so show it as text and never as markup.
     */
    name: string;
    /**
     * Tells this run from others.
     */
    instance: string;
    /**
     * For a guest, the `id` of the device that it has joined through.
     */
    host?: string;
};
export type Message = {
    sender: Member;
    /**
     * If it was sent as text.
     */
    text?: string;
    /**
     * If it is a typed message.
     */
    kind?: string;
    /**
     * That of a typed message, unless it is no JSON.
     */
    value?: any;
    bytes: Uint8Array;
};
export type FileOffer = {
    sender: Member;
    /**
     * What the sending app calls it; often empty.
     */
    name: string;
    /**
     * The first 16 top-level names.
     */
    names: string[];
    fileCount: number;
    byteCount: number;
    /**
     * A file in a folder has its whole path as its name.
     */
    accept: () => Promise<File[]>;
    decline: (reason?: string) => void;
};
export type State = "connected" | "interrupted" | "otherTab" | "hostLeft" | "closed";
/**
 * What `room.on` tells of.
 */
export type Events = {
    /**
     * Any that `onTyped` does not take. Throwing refuses it.
     */
    message: (message: Message) => void;
    joined: (member: Member) => void;
    left: (member: Member, departure: {
        cause: string;
        unconfirmed: number;
    }) => void;
    interrupted: (member: Member) => void;
    resumed: (member: Member) => void;
    leader: (leader: Member | undefined) => void;
    files: (offer: FileOffer) => void;
    /**
     * The error says why calls now reject.
     */
    state: (state: State, error?: EarshotError) => void;
    /**
     * Something has not arrived, and no promise is left to say so.
     */
    lost: (error: EarshotError) => void;
};
export type SendOptions = {
    /**
     * By default, all members.
     */
    to?: Member | Member[];
    /**
     * Whether to wait until each recipient's app has taken it.
     */
    confirm?: boolean;
};
/**
 * Values that change by themselves.
 */
export type LiveMap<Key> = {
    values: ReadonlyMap<Key, any>;
    /**
     * Resolves when the host has first told them. Other members' may follow a moment later.
     */
    ready: Promise<void>;
    /**
     * Now, and after each change.
     */
    subscribe: (listener: (values: ReadonlyMap<Key, any>) => void) => () => void;
};
export type SharedMap = LiveMap<string> & {
    set: (key: string, value: any) => Promise<void>;
    delete: (key: string) => Promise<void>;
};
export type Presence = LiveMap<Member> & {
    set: (value: any) => Promise<void>;
};
export type Topic = {
    publish: (value: any) => Promise<void>;
    /**
     * Gives what ends it.
     */
    subscribe: (listener: (value: any, sender: Member) => void) => () => void;
};
/**
 * The group's time. An instant is a number of nanoseconds, as a `GroupClock.Instant` is in JSON.
 */
export type Clock = {
    now: () => number;
    /**
     * How many milliseconds it can be off.
     */
    errorBound: number;
    millisecondsUntil: (instant: number) => number;
    sleepUntil: (instant: number) => Promise<void>;
};
export type Pass = {
    path: string;
    key?: string;
};
export type Waiter = {
    resolve: (value?: any) => void;
    reject: (error: any) => void;
};
