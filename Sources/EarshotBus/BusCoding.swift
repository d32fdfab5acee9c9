internal import CEarshotSystemd
import EarshotPOSIX
import EarshotSystem
import Glibc

/// Writes values into an sd-bus message, and reads them out of one. It does not own the message.
struct BusCoder {
    let message: OpaquePointer

    func append(_ value: BusValue) throws(BusError) {
        switch value {
        case .bool(let flag): try appendBasic("b", Int32(flag ? 1 : 0))
        case .byte(let number): try appendBasic("y", number)
        case .uint16(let number): try appendBasic("q", number)
        case .int32(let number): try appendBasic("i", number)
        case .uint32(let number): try appendBasic("u", number)
        case .string(let text): try check(text.withCString { sd_bus_message_append_basic(message, code("s"), $0) })
        case .path(let text): try check(text.withCString { sd_bus_message_append_basic(message, code("o"), $0) })
        case .variant(let inner): try appendContainer("v", of: inner.signature, [inner])
        case .array(let element, let values): try appendContainer("a", of: element, values)
        case .entry(let key, let value): try appendContainer("e", of: key.signature + value.signature, [key, value])
        case .other: try check(-EINVAL)
        }
    }

    var header: BusMessage {
        let text = { (pointer: UnsafePointer<CChar>?) in pointer.map(String.init(cString:)) ?? "" }
        return BusMessage(
            sender: text(sd_bus_message_get_sender(message)), path: text(sd_bus_message_get_path(message)),
            member: text(sd_bus_message_get_member(message)))
    }

    /// A body that does not decode counts as empty.
    func read() -> BusMessage {
        sd_bus_message_rewind(message, 1)
        var whole = header
        whole.arguments = (try? readToEnd()) ?? []
        return whole
    }

    var error: BusError? {
        guard let error = sd_bus_message_get_error(message)?.pointee, let name = error.name else { return nil }
        return BusError(name: String(cString: name), message: error.message.map(String.init(cString:)) ?? "")
    }

    private func appendBasic(_ type: Unicode.Scalar, _ value: some BitwiseCopyable) throws(BusError) {
        try check(withUnsafeBytes(of: value) { sd_bus_message_append_basic(message, code(type), $0.baseAddress) })
    }

    private func appendContainer(_ type: Unicode.Scalar, of contents: String, _ values: [BusValue]) throws(BusError) {
        try check(sd_bus_message_open_container(message, code(type), contents))
        for value in values { try append(value) }
        try check(sd_bus_message_close_container(message))
    }

    /// sd-bus bounds the nesting.
    private func readToEnd() throws(BusError) -> [BusValue] {
        var values: [BusValue] = []
        var type: CChar = 0
        var contents: UnsafePointer<CChar>?
        while try check(sd_bus_message_peek_type(message, &type, &contents)) > 0 {
            if let signature = contents.map(String.init(cString:)) {
                values.append(try readContainer(type, of: signature))
            } else {
                values.append(try readBasic(type))
            }
        }
        return values
    }

    private func readContainer(_ type: CChar, of signature: String) throws(BusError) -> BusValue {
        try check(sd_bus_message_enter_container(message, type, signature))
        let inner = try readToEnd()
        try check(sd_bus_message_exit_container(message))
        switch (type, inner.count) {
        case (code("a"), _): return .array(of: signature, inner)
        case (code("v"), 1): return .variant(inner[0])
        case (code("e"), 2): return .entry(inner[0], inner[1])
        default: return .other
        }
    }

    private func readBasic(_ type: CChar) throws(BusError) -> BusValue {
        // Large enough for every basic type, and for a pointer to text.
        var storage: UInt64 = 0
        try check(sd_bus_message_read_basic(message, type, &storage))
        return withUnsafeBytes(of: storage) { raw in
            let text = { raw.load(as: UnsafePointer<CChar>?.self).map(String.init(cString:)) ?? "" }
            switch type {
            case code("b"): return .bool(raw.load(as: Int32.self) != 0)
            case code("y"): return .byte(raw[0])
            case code("q"): return .uint16(raw.load(as: UInt16.self))
            case code("i"): return .int32(raw.load(as: Int32.self))
            case code("u"): return .uint32(raw.load(as: UInt32.self))
            case code("s"): return .string(text())
            case code("o"): return .path(text())
            default: return .other
            }
        }
    }

    private func code(_ type: Unicode.Scalar) -> CChar { CChar(truncatingIfNeeded: type.value) }
}

/// sd-bus gives a negative `errno` for a failure.
@discardableResult
func check(_ status: Int32) throws(BusError) -> Int32 {
    guard status < 0 else { return status }
    throw BusError(name: "System.Error", message: describe(errno: -status))
}
