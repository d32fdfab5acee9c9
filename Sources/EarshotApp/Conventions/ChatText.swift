import Earshot

/// A line of a chat. One for everyone travels as plain text, and one for a single device as a typed message.
public struct ChatText: Sendable {
    struct Private: Message {
        static let kind = "earshot.private"

        let text: String
        /// Set by an outbox, which may send it again.
        var job: String?
    }

    /// The reason for refusing a message that is no line.
    public static let unknownKind = "it is a chat, and does not know that kind of message"

    public let text: String
    public let isPrivate: Bool

    var job: String?

    public init(private text: String) { (self.text, isPrivate) = (text, true) }

    /// Nil for a kind of message that a later version may have added.
    public init?(_ message: ReceivedMessage) {
        guard message.kind == nil || message.kind == Private.kind else { return nil }
        let line = try? message.decode(as: Private.self)
        text = line?.text ?? String(decoding: message.bytes, as: UTF8.self)
        (isPrivate, job) = (line != nil, line?.job)
    }
}
