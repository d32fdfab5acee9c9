import Earshot
import EarshotFoundation

/// A text or files for one device. As JSON it is what the outbox stores, so a new field must be optional.
public struct Job: Equatable, Sendable, Codable {
    public enum State: String, Sendable, Codable {
        /// For its device, or for its turn.
        case waiting
        case sending
        /// For the person to retry or cancel it.
        case failed
    }

    public enum Content: Sendable {
        case text(String)
        /// By their whole paths. They are read when they are sent.
        case files([String], FileSummary)
    }

    /// What a face shows of it.
    public struct Summary: Equatable, Sendable, Encodable {
        public let id: String
        public let peer: Device
        public let state: State
        public let queued: Date
        public let label: String
        public let problem: String?
        public let needsPIN: Bool
    }

    /// Starts the name of a job's file offer, which its ID ends.
    static let offerPrefix = "earshot.job:"

    public let id: String
    public let device: Device
    let queued: Date
    /// Whether it waits for its device. If not, it fails as soon as that cannot be reached.
    let waits: Bool
    var text: String?
    var paths: [String] = []
    var files: FileSummary?
    /// The name of the folder in the outbox that holds its files, if they are a copy.
    var copy: String?
    public internal(set) var entry: Entry.ID = 0
    var state = State.waiting
    var problem: String?
    /// Set if it has failed for want of a LocalSend device's PIN.
    var needsPIN: Bool?
    /// Set while it goes to a device that would take it twice. It is then never sent again unasked.
    var mayHaveArrived: Bool?
    /// Set once all but some skipped entries have arrived. A retry then updates that copy, and makes no second one.
    var hasPartlyArrived: Bool?
    /// Set once a text has gone out, though it was not confirmed.
    var wasSent: Bool?

    init(_ content: Content, for device: Device, waits: Bool) {
        (id, self.device, queued, self.waits) = (Self.makeID(), device, Date(), waits)
        switch content {
        case .text(let text): self.text = text
        case .files(let paths, let summary): (self.paths, files) = (paths, summary)
        }
    }

    /// Sixteen hex digits.
    static func makeID() -> String { String(UInt64.random(in: 1 << 60 ... .max), radix: 16) }

    public var summary: Summary {
        let start = String((text ?? "").unicodeScalars.prefix(60))
        let label = files?.label ?? "\"\(start.escapedForDisplay)\(start == text ? "" : "…")\""
        return Summary(
            id: id, peer: device, state: state, queued: queued, label: label, problem: problem,
            needsPIN: needsPIN == true)
    }
}
