import EarshotProtocol
import FoundationEssentials

/// What a session can send: `[UInt8]`, `Data`, `String`, or a type that conforms to ``Message``.
public protocol MessageContent: Sendable {
    /// The form in which it travels. A type of your own can return that of its bytes.
    func encodedMessage() throws -> EncodedMessage
}

/// A typed message. It travels as JSON.
public protocol Message: Codable, MessageContent {
    /// The type's name on the wire, in at most 255 bytes. It is stated, so that renaming the type breaks nothing.
    static var kind: String { get }
}

/// A message as it travels. Encode once to send one value many times.
public struct EncodedMessage: MessageContent {
    let payload: Payload

    public func encodedMessage() -> EncodedMessage { self }
}

extension [UInt8]: MessageContent {
    public func encodedMessage() -> EncodedMessage { EncodedMessage(payload: Payload(format: .bytes, bytes: self)) }
}

extension Data: MessageContent {
    public func encodedMessage() -> EncodedMessage { withUnsafeBytes { [UInt8]($0) }.encodedMessage() }
}

extension String: MessageContent {
    public func encodedMessage() -> EncodedMessage {
        EncodedMessage(payload: Payload(format: .text, bytes: Array(utf8)))
    }
}

extension Message {
    public func encodedMessage() throws -> EncodedMessage {
        try Validate.shortText(Self.kind, as: "A message's kind")
        return EncodedMessage(
            payload: Payload(format: .json(kind: Self.kind), bytes: try encodeJSON(self, kind: Self.kind)))
    }
}

private let encoder = JSONEncoder()
private let decoder = JSONDecoder()

func encodeJSON(_ value: some Encodable, kind: String) throws -> [UInt8] {
    do {
        return Array(try encoder.encode(value))
    } catch {
        throw EarshotError(.invalidArgument, "A \(kind.quoted) cannot be written as JSON: \(error)", cause: error)
    }
}

func decodeJSON<Value: Decodable>(_ bytes: ArraySlice<UInt8>, kind: String, from sender: Peer) throws -> Value {
    do {
        return try decoder.decode(Value.self, from: Data(bytes))
    } catch {
        throw EarshotError(
            .invalidData,
            "\(sender) sent a \(kind.quoted) that does not decode. It may run another version of this app.",
            peers: [sender], cause: error)
    }
}

/// A message from a member.
public struct ReceivedMessage: Sendable {
    /// The member that sent it, as the handshake proved.
    public let sender: Peer
    let payload: Payload

    /// The bytes that were sent. For text they are its UTF-8, and for a typed message its JSON.
    public var bytes: [UInt8] { payload.bytes }

    /// The text, if it was sent as a `String`. It is a peer's: escape it before it reaches a terminal.
    public var text: String? { payload.format == .text ? String(decoding: bytes, as: UTF8.self) : nil }

    /// The ``Message/kind``, if it was sent as a typed message.
    public var kind: String? { if case .json(let kind) = payload.format { kind } else { nil } }

    /// The value, or nil if the message is of another kind.
    /// - Throws: `invalidData` if it is of this kind and does not decode.
    public func decode<Value: Message>(as type: Value.Type) throws -> Value? {
        guard kind == Value.kind else { return nil }
        return try decodeJSON(bytes[...], kind: Value.kind, from: sender) as Value
    }
}
