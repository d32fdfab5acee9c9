// What the server sends. Only editors and type checkers read this file. Times are milliseconds since
// 1970 by the server's clock.

/**
 * @typedef {object} Overview
 * @property {number} now
 * @property {{id: string, shortID: string, name: string}} me
 * @property {boolean} isVisible
 * @property {boolean} isListedByAnotherProgram
 * @property {boolean} keepsHistory
 * @property {boolean} canKeepHistory
 * @property {string} folder
 * @property {Conversation[]} conversations
 * @property {Prompt[]} prompts
 * @property {Pairing} [pairing]
 * @property {Job[]} outbox
 * @property {boolean} takesGuests
 * @property {boolean} usesLocalSend
 * @property {{id: number, label: string}} [selection]
 * @property {{url: string, otherURLs: string[], expires: number, fingerprint: string}} [guestAccess]
 */

/**
 * @typedef {object} Conversation
 * @property {string} id
 * @property {"device" | "group" | "guest"} kind
 * @property {string} name
 * @property {string} [shortID]
 * @property {"away" | "nearby" | "inviting" | "connected" | "reconnecting"} state
 * @property {boolean} isPaired
 * @property {boolean} isRemembered
 * @property {string} [warning]
 * @property {string} [path]
 * @property {"localsend"} [protocol]
 * @property {boolean} isEncrypted
 * @property {boolean} takesChat
 * @property {boolean} takesText
 * @property {boolean} takesFiles
 * @property {boolean} isWaitedFor Whether what is sent while it is away waits in the outbox.
 * @property {number} unread
 * @property {string} [lastText]
 * @property {number} [lastTime]
 * @property {string[]} members
 */

/**
 * @typedef {object} Prompt
 * @property {string | number} id
 * @property {"chat" | "files" | "text" | "pair" | "guest"} kind
 * @property {string} name
 * @property {string} [shortID]
 * @property {boolean} isPaired
 * @property {string} [warning]
 * @property {string} wish
 * @property {number} asked
 * @property {number} expires
 */

/**
 * @typedef {object} Job
 * @property {string} id
 * @property {{id: string, name: string}} peer
 * @property {"waiting" | "sending" | "failed"} state
 * @property {number} queued
 * @property {string} label
 * @property {boolean} needsPIN
 * @property {string} [problem]
 */

/**
 * @typedef {object} Pairing
 * @property {"waiting" | "comparing" | "confirmed"} stage
 * @property {string} [name]
 * @property {string} [shortID]
 * @property {string} [digits]
 */

/**
 * @typedef {object} Entry
 * @property {number} id
 * @property {string} conversation
 * @property {number} time
 * @property {"incoming" | "outgoing" | "note"} direction
 * @property {string} sender
 * @property {string} text
 * @property {"queued" | "waiting" | "sending" | "delivered" | "failed" | "cancelled"} status
 * @property {string} [problem]
 * @property {string} [job] While the outbox has it.
 * @property {string[]} [deliveredTo] Who has a line to the group.
 * @property {{fileCount: number, itemCount: number, bytes: number, total: number, items: Item[]}} [transfer]
 */

/**
 * @typedef {object} Item
 * @property {string} name
 * @property {number} [size]
 * @property {boolean} isFolder
 * @property {boolean} isPicture
 * @property {boolean} canDownload
 * @property {string} [path]
 */

export {};
