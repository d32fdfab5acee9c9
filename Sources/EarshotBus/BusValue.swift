/// A D-Bus value. The accessors look through variants, and give nothing where the type is not the expected one.
package indirect enum BusValue: Equatable, Sendable {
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

    package static func bytes(_ bytes: some Sequence<UInt8>) -> BusValue { .array(of: "y", bytes.map(byte)) }
    package static func strings(_ texts: String...) -> BusValue { .array(of: "s", texts.map(string)) }

    /// An `a{sv}`.
    package static func properties(_ pairs: KeyValuePairs<String, BusValue>) -> BusValue {
        .array(of: "{sv}", pairs.map { .entry(.string($0), .variant($1)) })
    }

    package var signature: String {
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

    package var isTrue: Bool { content == .bool(true) }
    package var isFalse: Bool { content == .bool(false) }
    package var number: UInt32? { if case .uint32(let number) = content { number } else { nil } }
    package var elements: [BusValue] { if case .array(_, let elements) = content { elements } else { [] } }
    package var bytes: [UInt8] { elements.compactMap { if case .byte(let byte) = $0 { byte } else { nil } } }

    package var text: String? {
        switch content {
        case .string(let text), .path(let text): text
        default: nil
        }
    }

    package var entries: [(key: BusValue, value: BusValue)] {
        elements.compactMap { if case .entry(let key, let value) = $0 { (key, value) } else { nil } }
    }

    package subscript(key: String) -> BusValue? { entries.first { $0.key.text == key }?.value }
}

/// What came over the bus.
package struct BusMessage: Sendable {
    /// The unique name, which the bus vouches for.
    package var sender: String
    package var path: String
    package var member: String
    package var arguments: [BusValue] = []

    package init(sender: String, path: String, member: String, arguments: [BusValue] = []) {
        (self.sender, self.path, self.member, self.arguments) = (sender, path, member, arguments)
    }

    package subscript(position: Int) -> BusValue { arguments.indices.contains(position) ? arguments[position] : .other }
}

package struct BusCall: Sendable {
    package var service: String
    package var path: String
    package var interface: String
    package var member: String
    package var arguments: [BusValue]

    package init(service: String, path: String, interface: String, member: String, arguments: [BusValue] = []) {
        (self.service, self.path, self.interface) = (service, path, interface)
        (self.member, self.arguments) = (member, arguments)
    }
}

package struct BusError: Error, Equatable, Sendable {
    package static let disconnected = BusError(
        name: "org.freedesktop.DBus.Error.Disconnected", message: "the system bus has gone")

    package var name: String
    package var message: String

    package init(name: String, message: String) { (self.name, self.message) = (name, message) }

    /// The last part of the name, such as `AccessDenied`.
    package var kind: Substring { name.split(separator: ".").last ?? "" }
    package var isServiceMissing: Bool { kind == "ServiceUnknown" || kind == "NameHasNoOwner" }
    package var isDenial: Bool { ["AccessDenied", "PermissionDenied", "NotAuthorized"].contains(kind) }
}
