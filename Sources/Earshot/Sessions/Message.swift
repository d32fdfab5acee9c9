import EarshotFoundation
import EarshotProtocol

/// What a session can send: `[UInt8]`, `Data`, `String`, or a type that conforms to ``Message``.
public protocol MessageContent: Sendable {
    /// The form in which it travels. A type of your own can return that of its bytes.
    func encodedMessage() throws -> EncodedMessage
}

/// A typed message. It travels as JSON, unless it is a ``BinaryMessage``.
public protocol Message: Codable, MessageContent {
    /// The type's name on the wire, in at most 255 bytes. It is stated, so that renaming the type breaks nothing.
    static var kind: String { get }

    /// Undoes ``MessageContent/encodedMessage()``. To change both, conform to ``BinaryMessage``.
    static func decoded(from bytes: [UInt8]) throws -> Self
}

/// A typed message with an encoding of its own, such as a picture or a protocol buffer. It needs no `Codable` of its own.
public protocol BinaryMessage: Message {
    /// The bytes are a peer's, so throw for any that are not valid. That ends the sender's link, but a ``Refusal`` refuses only
    /// this message.
    init(messageBytes: [UInt8]) throws
    func messageBytes() throws -> [UInt8]
}

/// A message as it travels. Encode once to send one value many times.
public struct EncodedMessage: MessageContent {
    @usableFromInline let payload: Payload

    /// What ``ReceivedMessage/bytes`` will be.
    public var bytes: [UInt8] { payload.bytes }

    /// A typed message whose kind is known only at run time, as in a bridge to another language.
    public init(_ bytes: [UInt8], kind: String) throws {
        try Validate.shortText(kind, as: "A message's kind")
        payload = Payload(format: .typed(kind: kind), bytes: bytes)
    }

    @inlinable
    init(payload: Payload) { self.payload = payload }

    @inlinable
    public func encodedMessage() -> EncodedMessage { self }
}

extension [UInt8]: MessageContent {
    @inlinable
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
        try EncodedMessage(encodeJSON(self, kind: Self.kind), kind: Self.kind)
    }

    public static func decoded(from bytes: [UInt8]) throws -> Self { try decoder.decode(Self.self, from: Data(bytes)) }
}

extension BinaryMessage {
    @inlinable
    public func encodedMessage() throws -> EncodedMessage { try EncodedMessage(messageBytes(), kind: Self.kind) }
    @inlinable
    public static func decoded(from bytes: [UInt8]) throws -> Self { try Self(messageBytes: bytes) }

    /// Inside another value, it is its bytes as `Data`.
    public init(from decoder: any Decoder) throws {
        try self.init(messageBytes: Array(decoder.singleValueContainer().decode(Data.self)))
    }

    public func encode(to encoder: any Encoder) throws {
        var container = encoder.singleValueContainer()
        try container.encode(Data(messageBytes()))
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
        throw EarshotError(undecodable: kind, from: sender, cause: error)
    }
}

extension Error {
    /// Where a value's JSON is wrong, as a sentence.
    fileprivate var decodingFault: String? {
        let place = { (keys: [any CodingKey]) in
            keys.isEmpty
                ? "The value"
                : "The field \(keys.map(\.stringValue).joined(separator: ".").prefix(utf8Count: 80).quoted)"
        }
        switch self as? DecodingError {
        case .keyNotFound(let key, let context): return "\(place(context.codingPath + [key])) is missing."
        case .typeMismatch(let type, let context), .valueNotFound(let type, let context):
            return "\(place(context.codingPath)) is no \(type)."
        case .dataCorrupted(let context):
            return "\(place(context.codingPath)) is not valid, or has a number that does not fit."
        default: return nil
        }
    }
}

extension EarshotError {
    fileprivate init(undecodable kind: String, from sender: Peer, cause: any Error) {
        self.init(
            .invalidData,
            "\(sender) sent a \(kind.quoted) that does not decode. It may run another version of this app.\(cause.decodingFault.map { " \($0)" } ?? "")",
            peers: [sender], cause: cause)
    }
}

/// A message from a member.
public struct ReceivedMessage: Sendable {
    /// The member that sent it, as the handshake proved.
    public let sender: Peer
    @usableFromInline let payload: Payload

    /// The bytes that were sent. For text they are its UTF-8, and for a typed message its encoding.
    @inlinable public var bytes: [UInt8] { payload.bytes }

    /// The text, if it was sent as a `String`. It is a peer's: escape it before it reaches a terminal.
    public var text: String? { payload.format == .text ? String(decoding: bytes, as: UTF8.self) : nil }

    /// The ``Message/kind``, if it was sent as a typed message.
    public var kind: String? { if case .typed(let kind) = payload.format { kind } else { nil } }

    /// The value, or nil if the message is of another kind.
    /// - Throws: `invalidData` if it is of this kind and does not decode.
    public func decode<Value: Message>(as type: Value.Type) throws -> Value? {
        guard kind == Value.kind else { return nil }
        do { return try Value.decoded(from: bytes) } catch {
            throw EarshotError(undecodable: Value.kind, from: sender, cause: error)
        }
    }
}
