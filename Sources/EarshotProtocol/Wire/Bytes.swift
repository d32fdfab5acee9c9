/// Reads the fields of a frame. It checks every bound, so no input can trap it.
package struct ByteReader {
    private static var cutShort: Violation { Violation("a frame ends in the middle of a field") }

    private let bytes: ArraySlice<UInt8>
    private var offset: Int

    package init(_ bytes: ArraySlice<UInt8>) { (self.bytes, offset) = (bytes, bytes.startIndex) }

    package var isAtEnd: Bool { offset == bytes.endIndex }

    package mutating func take(_ count: Int) throws(Violation) -> ArraySlice<UInt8> {
        guard count <= bytes.endIndex - offset else { throw Self.cutShort }
        offset += count
        return bytes[(offset - count)..<offset]
    }

    package mutating func rest() -> ArraySlice<UInt8> { bytes[exchange(&offset, with: bytes.endIndex)...] }

    @inline(__always)
    private mutating func unsigned(width: Int) throws(Violation) -> UInt64 {
        guard width <= bytes.endIndex - offset else { throw Self.cutShort }
        var value: UInt64 = 0
        for index in offset..<(offset + width) { value = value << 8 | UInt64(bytes[index]) }
        offset += width
        return value
    }

    package mutating func u8() throws(Violation) -> UInt8 { UInt8(truncatingIfNeeded: try unsigned(width: 1)) }
    mutating func u16() throws(Violation) -> UInt16 { UInt16(truncatingIfNeeded: try unsigned(width: 2)) }
    package mutating func u32() throws(Violation) -> UInt32 { UInt32(truncatingIfNeeded: try unsigned(width: 4)) }
    mutating func u64() throws(Violation) -> UInt64 { try unsigned(width: 8) }
    mutating func randomID() throws(Violation) -> RandomID { RandomID(high: try u64(), low: try u64()) }
    mutating func keyID() throws(Violation) -> KeyID { KeyID(front: try randomID(), back: try randomID()) }
    mutating func nodeID() throws(Violation) -> NodeID { NodeID(key: try keyID(), instance: try randomID()) }
    mutating func digest() throws(Violation) -> [UInt8] { Array(try take(32)) }
    mutating func blob() throws(Violation) -> [UInt8] { Array(try take(Int(try u16()))) }
    mutating func reason() throws(Violation) -> Reason { Reason(rawValue: try u8()) ?? .other }

    mutating func optionalID() throws(Violation) -> RandomID? {
        let id = try randomID()
        return id == .zero ? nil : id
    }

    mutating func text() throws(Violation) -> String {
        guard let text = String(validating: try take(Int(try u8())), as: UTF8.self) else {
            throw Violation("a text field is not UTF-8")
        }
        return text
    }

    mutating func name() throws(Violation) -> String {
        let name = try text()
        guard (1...Limits.name).contains(name.utf8.count) else { throw Violation("a name is empty or too long") }
        return name
    }

    mutating func messageSize() throws(Violation) -> Int {
        let size = try u32()
        guard size <= Limits.message else { throw Violation("a message is larger than the limit") }
        return Int(size)
    }

    mutating func addresses() throws(Violation) -> [Address] {
        var addresses: [Address] = []
        for _ in 0..<(try u8()) { addresses.append(Address(host: try text(), port: try u16()).withoutZone) }
        return addresses.prefix(Limits.addressesTold).filter { $0.host.utf8.count <= Limits.host }
    }
}

extension [UInt8] {
    @inline(__always)
    private mutating func put(_ value: UInt64, width: Int) {
        append(addingCapacity: width) { output in
            for index in (0..<width).reversed() { output.append(UInt8(truncatingIfNeeded: value >> UInt64(8 * index))) }
        }
    }

    mutating func put(_ value: UInt16) { put(UInt64(value), width: 2) }
    package mutating func put(_ value: UInt32) { put(UInt64(value), width: 4) }
    package mutating func put(_ value: UInt64) { put(value, width: 8) }

    mutating func put(_ id: RandomID) {
        put(id.high)
        put(id.low)
    }

    mutating func put(_ node: NodeID) {
        put(node.key.front)
        put(node.key.back)
        put(node.instance)
    }

    mutating func put(_ text: String) {
        let fitting = text.prefix(utf8Count: Limits.shortText).utf8
        append(UInt8(fitting.count))
        append(contentsOf: fitting)
    }

    mutating func put(blob: [UInt8]) {
        put(UInt16(blob.count))
        append(contentsOf: blob)
    }

    mutating func put(_ addresses: [Address]) {
        let told = addresses.map(\.withoutZone).uniqued().prefix(Limits.addressesTold)
        append(UInt8(told.count))
        for address in told {
            put(address.host)
            put(address.port)
        }
    }
}

extension String {
    /// The longest start that fits in so many bytes and ends at a character.
    package func prefix(utf8Count limit: Int) -> String {
        guard utf8.count > limit else { return self }
        var room = limit
        return String(
            prefix { character in
                room -= character.utf8.count
                return room >= 0
            })
    }
}

extension [UInt8] {
    package var hex: String {
        let digits = Array("0123456789abcdef".utf8)
        return String(
            decoding: (0..<2 * count).map { digits[Int(self[$0 / 2] >> ($0 % 2 == 0 ? 4 : 0) & 15)] }, as: UTF8.self)
    }

    package init?(hex: some StringProtocol) {
        let digits = hex.unicodeScalars.compactMap { $0.isASCII ? Character($0).hexDigitValue : nil }
        guard digits.count == hex.utf8.count, digits.count.isMultiple(of: 2) else { return nil }
        self = stride(from: 0, to: digits.count, by: 2).map { UInt8(digits[$0] << 4 | digits[$0 + 1]) }
    }
}
