/// A D-Bus value. The accessors look through variants, and give nothing where the type is not the expected one.
indirect enum BusValue: Equatable, Sendable {
    case bool(Bool)
    case byte(UInt8)
    case uint16(UInt16)
    case int32(Int32)
    case uint32(UInt32)
    case string(String)
    case path(String)
    case variant(BusValue)
    /// The signature of the elements is stated, since there may be none.
    case array(of: String, [BusValue])
    case entry(BusValue, BusValue)
    /// Of a type that is never sent or looked into here.
    case other

    static func bytes(_ bytes: some Sequence<UInt8>) -> BusValue { .array(of: "y", bytes.map(byte)) }
    static func strings(_ texts: String...) -> BusValue { .array(of: "s", texts.map(string)) }

    /// An `a{sv}`.
    static func properties(_ pairs: KeyValuePairs<String, BusValue>) -> BusValue {
        .array(of: "{sv}", pairs.map { .entry(.string($0), .variant($1)) })
    }

    var signature: String {
        switch self {
        case .bool: "b"
        case .byte: "y"
        case .uint16: "q"
        case .int32: "i"
        case .uint32: "u"
        case .string: "s"
        case .path: "o"
        case .variant: "v"
        case .array(let element, _): "a\(element)"
        case .entry(let key, let value): "{\(key.signature)\(value.signature)}"
        case .other: ""
        }
    }

    private var content: BusValue { if case .variant(let inner) = self { inner.content } else { self } }

    var isTrue: Bool { content == .bool(true) }
    var isFalse: Bool { content == .bool(false) }
    var number: UInt32? { if case .uint32(let number) = content { number } else { nil } }
    var elements: [BusValue] { if case .array(_, let elements) = content { elements } else { [] } }
    var bytes: [UInt8] { elements.compactMap { if case .byte(let byte) = $0 { byte } else { nil } } }

    var text: String? {
        switch content {
        case .string(let text), .path(let text): text
        default: nil
        }
    }

    var entries: [(key: BusValue, value: BusValue)] {
        elements.compactMap { if case .entry(let key, let value) = $0 { (key, value) } else { nil } }
    }

    subscript(key: String) -> BusValue? { entries.first { $0.key.text == key }?.value }
}

/// What came over the bus.
struct BusMessage: Sendable {
    /// The unique name, which the bus vouches for.
    var sender = ""
    var path = ""
    var member = ""
    var arguments: [BusValue] = []

    subscript(position: Int) -> BusValue { arguments.indices.contains(position) ? arguments[position] : .other }
}

struct BusCall: Sendable {
    var service: String
    var path: String
    var interface: String
    var member: String
    var arguments: [BusValue] = []
}

struct BusError: Error, Equatable, Sendable {
    static let disconnected = BusError(
        name: "org.freedesktop.DBus.Error.Disconnected", message: "the system bus has gone")

    var name: String
    var message: String

    /// The last part of the name, such as `AccessDenied`.
    var kind: Substring { name.split(separator: ".").last ?? "" }
    var isServiceMissing: Bool { kind == "ServiceUnknown" || kind == "NameHasNoOwner" }
    var isDenial: Bool { ["AccessDenied", "PermissionDenied", "NotAuthorized"].contains(kind) }
}
