import Earshot

/// What a LocalSend device would send, for a person to decide on.
public struct LocalSendOffer: Sendable {
    /// The SHA-256 of the sender's certificate. If it has shown none, this is an ID that cannot be trusted.
    public let id: PeerID
    public let name: String
    public let hasCertificate: Bool
    /// Set if it is a message, and no file.
    public let text: String?
    /// The top-level ones. They are a peer's words.
    public let names: [String]
    public let fileCount: Int
    /// Files and folders together.
    public let entryCount: Int
    public let byteCount: Int64
}

/// What has become of a transfer, in either direction.
public struct LocalSendOutcome: Sendable {
    /// Those that are whole.
    public internal(set) var fileCount = 0
    public internal(set) var byteCount: Int64 = 0
    /// At the receiver: where the top-level files and folders are.
    public internal(set) var paths: [String] = []
    /// At the sender: what the protocol cannot carry, or the other device did not want.
    public internal(set) var skipped: [(path: String, reason: String)] = []
    /// Why it ended before its last file.
    public internal(set) var failure: (any Error)?
}

/// The app that takes what LocalSend devices send.
public protocol LocalSendRecipient: Sendable {
    /// Where files go.
    var folder: String { get }
    /// If not, a stranger's large offer is refused unread.
    var hearsStrangers: Bool { get }
    /// Its task is cancelled when the sender gives up.
    /// - Returns: Nil to take it, or else the reason for the sender.
    func objection(to offer: LocalSendOffer) async -> String?
    /// The sender is told of success only if this returns.
    func keep(_ text: String, of offer: LocalSendOffer) async throws
    /// Called for files that it has agreed to, as they begin to come.
    func follow(_ arrival: Arrival) async
}
