import Earshot
import EarshotFoundation
import EarshotGroups
import EarshotHTTP

// What `earshot.js` and its host tell each other. `docs/guests-protocol.md` has the rules. An app's JSON travels as a
// string, so the host neither parses nor changes it.

/// One POST from a page: what it has to do, and what it has done with the host's events.
struct PageReport: Decodable {
    struct Verdict: Decodable {
        let event: Int
        /// Nil confirms it.
        let refusal: String?
    }

    let page: String
    /// The instance of the stand-in that its numbers count for.
    let run: String
    /// The last event that has come.
    let received: Int
    let verdicts: [Verdict]
    /// The number of the first command.
    let first: Int
    let commands: [Checked<PageCommand>]
}

/// A value that may not decode, so that one bad command fails alone.
struct Checked<Value: Decodable & Sendable>: Decodable {
    private let value: Value?

    init(from decoder: any Decoder) { value = try? Value(from: decoder) }

    func get() throws -> Value {
        guard let value else {
            throw HTTPError(
                "invalidArgument", "An argument has the wrong type.")
        }
        return value
    }
}

/// The host's answer to a ``PageReport``.
struct ReportAnswer: Encodable {
    /// The last command that has been carried out.
    var taken = 0
    /// Of those in the report, by their numbers.
    var failures: [Int: Problem] = [:]
    /// The group's, and its error bound in milliseconds.
    var time: GroupClock.Instant?
    var timeError: Double?
}

/// Something that a page asks of its stand-in. Its type says which fields it needs.
struct PageCommand: Decodable {
    enum Kind: String, Decodable {
        case send, request, answer, leave, subscribe, unsubscribe, publish, watchMap, write, watchPresence, setPresence
    }

    let type: Kind
    var to: [Peer]?
    /// The kind of a message or a request, or the name of a topic, a map or a presence.
    var name: String?
    var key: String?
    var text: String?
    var bytes: Data?
    var json: String?
    var confirm: Bool?
    var newest: Bool?
    /// In milliseconds.
    var timeout: UInt32?
    /// The event that it answers, and why that has failed.
    var event: Int?
    var problem: Problem?

    var payload: [UInt8]? { (text ?? json).map { Array($0.utf8) } ?? bytes.map(Array.init) }

    /// Those that Earshot's own modules use are not for a stranger to forge.
    func checkedName() throws -> String {
        guard let name, (1...200).contains(name.utf8.count), !name.utf8.starts(with: "earshot.".utf8) else {
            throw HTTPError(
                "invalidArgument", "A kind or a name needs 1 to 200 bytes, and may not start with \"earshot.\".")
        }
        return name
    }

    func checkedPayload() throws -> [UInt8] {
        guard let payload else { throw HTTPError("invalidArgument", "There is nothing to send.") }
        guard payload.count <= GuestLimits.messageFromBrowser else {
            throw HTTPError("tooLarge", "A browser may send 256 KiB at a time. Send more as a file.")
        }
        return payload
    }
}

/// An error, as a page hears or tells of it.
struct Problem: Codable, Error {
    var code: String
    var message: String
    var peers: [Peer]?
    /// A request's own failure.
    var json: String?

    init(_ error: any Error) {
        let told = HTTPError(error).forStranger
        (code, message, peers) = (told.code, told.message, (error as? EarshotError)?.peers)
        guard let failure = error as? JSONFailure else { return }
        (code, message) = ("requestFailed", "The request has failed.")
        json = String(decoding: failure.json, as: UTF8.self)
    }

    init(code: String, message: String, peers: [Peer]? = nil) {
        (self.code, self.message, self.peers) = (code, message, peers)
    }
}

/// Something that has happened, for a page. Its type says which fields it has.
struct PageEvent: Encodable {
    enum Kind: String, Encodable {
        case message, topic, request, offer, files
        case joined, left, interrupted, resumed, leader, map, presence, result, withdrawn, gap, closing

        /// Whether the page must say that it has dealt with it, and gets it again after a reload until then.
        var needsVerdict: Bool { [.message, .topic, .request, .offer].contains(self) }
    }

    /// One key of a map, or one member's presence. With no JSON, it has gone.
    struct Change: Encodable {
        var key: String?
        var peer: Peer?
        var json: String?
    }

    struct File: Encodable {
        let path: String
        let route: String
    }

    let type: Kind
    var peer: Peer?
    var name: String?
    var text: String?
    var bytes: Data?
    var json: String?
    /// The command that it is the result of, or the event that it withdraws.
    var number: Int?
    var problem: Problem?
    var changes: [Change]?
    var isWhole: Bool?
    var cause: String?
    var count: Int?
    var summary: FileSummary?
    var files: [File]?

    /// The body of a typed message, which need not be JSON.
    func with(body: [UInt8]) -> PageEvent {
        var event = self
        event.json = String(validating: body, as: UTF8.self)
        if event.json == nil { event.bytes = Data(body) }
        return event
    }
}

/// How things stand, for a page that has just connected or been let in.
struct Greeting: Encodable {
    let me: Peer
    let host: Peer
    /// The last command that has been carried out.
    let taken: Int
    /// Whether the host's app has yet to decide on it.
    let isWaiting: Bool
    /// Nil until it is let in.
    let members: [Peer]?
    let interrupted: [Peer]
    let leader: Peer?
}

/// The bytes of a message whose type only the page knows.
struct Opaque: BinaryMessage {
    static let kind = "a browser's message"

    let bytes: [UInt8]

    init(messageBytes: [UInt8]) { bytes = messageBytes }
    func messageBytes() -> [UInt8] { bytes }
}
