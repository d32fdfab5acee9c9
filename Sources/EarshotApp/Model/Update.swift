import Earshot
import EarshotLocalSend

/// What a face is told as it happens.
public enum Update: Sendable {
    case overview(Overview)
    /// A new entry, or a later state of one.
    case entry(Entry)
    /// Nil is every conversation.
    case cleared(ConversationID?)
    case notice(Notice)
    case asked(Prompt)
    /// The answer is nil if the question has expired, or was withdrawn.
    case settled(Prompt, isYes: Bool?)

    // The rest is for a face that shows more than the entries hold.

    /// The chat's own events, but for its messages.
    case chat(SessionEvent)
    case line(ChatText, from: Peer)
    /// A text has come from outside the chat.
    case text(String, from: Device)
    /// An event of the session that senders of files join.
    case sender(SessionEvent)
    case transfer(TransferNews)
    /// A guest's files are stored.
    case uploaded(Transfer, by: Device)
}

/// Something to tell the person that belongs to no conversation.
public struct Notice: Sendable {
    public let text: String
    public let isProblem: Bool
    /// What `--json` calls such a problem.
    public var code = "app"
    public var peer: Device?
}

/// A step in a transfer with a device.
public struct TransferNews: Sendable {
    public enum Stage: Sendable {
        /// With words for what it holds.
        case began(String)
        case progress(bytes: Int64, total: Int64)
        /// Some files may have been skipped.
        case ended(TransferResult)
        case endedWithLocalSend(LocalSendOutcome)
        case failed(any Error)
    }

    public let entry: Entry.ID
    public let peer: Device
    public let isIncoming: Bool
    public let stage: Stage

    func at(_ stage: Stage) -> TransferNews {
        TransferNews(entry: entry, peer: peer, isIncoming: isIncoming, stage: stage)
    }
}
