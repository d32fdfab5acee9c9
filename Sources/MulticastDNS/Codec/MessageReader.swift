extension Message {
    /// Fails on a bad header or question. Records that are unknown or malformed are left out, and the rest kept.
    init?(_ bytes: [UInt8]) {
        guard bytes.count <= Limits.receivedBytes else { return nil }
        var reader = MessageReader(bytes)
        guard let message = try? reader.message() else { return nil }
        self = message
    }
}

/// A cursor over untrusted bytes. Every read is checked against `end`.
private struct MessageReader {
    struct Malformed: Error {}

    private let bytes: [UInt8]
    private var offset = 0
    private var end: Int

    init(_ bytes: [UInt8]) {
        self.bytes = bytes
        end = bytes.count
    }

    mutating func message() throws(Malformed) -> Message {
        var message = Message(id: try word())
        let flags = try word()
        // RFC 6762, 18.3 and 18.11.
        guard flags & (Header.opcode | Header.responseCode) == 0 else { throw Malformed() }
        message.isResponse = flags & Header.response != 0
        message.isTruncated = flags & Header.truncated != 0
        let (questions, answers, authorities, additionals) = (try word(), try word(), try word(), try word())
        for _ in 0..<questions {
            if let question = try question() { message.questions.append(question) }
        }
        do {
            for _ in 0..<answers {
                if let record = try record() { message.answers.append(record) }
            }
            for _ in 0..<authorities {
                if let record = try record() { message.authorities.append(record) }
            }
            for _ in 0..<additionals {
                if let record = try record() { message.additionals.append(record) }
            }
        } catch {
            // The next record cannot be found, but those before it are whole.
        }
        return message
    }

    private mutating func question() throws(Malformed) -> Question? {
        let (name, type, classBits) = (try name(), RecordType(code: try word()), try word())
        let recordClass = classBits & ~RecordClass.topBit
        guard recordClass == RecordClass.internet || recordClass == RecordClass.any else { return nil }
        return Question(
            name: name, type: type, wantsUnicast: classBits & RecordClass.topBit != 0,
            isForAnyClass: recordClass == RecordClass.any)
    }

    private mutating func record() throws(Malformed) -> Record? {
        let (name, type, classBits) = (try name(), RecordType(code: try word()), try word())
        let ttl = UInt32(try word()) << 16 | UInt32(try word())
        let length = Int(try word())
        guard length <= end - offset else { throw Malformed() }
        var content = self
        offset += length
        content.end = offset
        guard classBits & ~RecordClass.topBit == RecordClass.internet,
            let data = try? content.data(of: type), content.offset == content.end
        else { return nil }
        return Record(name: name, data: data, ttl: ttl, flushesCache: classBits & RecordClass.topBit != 0)
    }

    private mutating func data(of type: RecordType) throws(Malformed) -> RecordData? {
        switch type {
        case .a, .aaaa:
            return .address(HostAddress(bytes: try take(type == .a ? 4 : 16)))
        case .ptr:
            return .pointer(try name())
        case .srv:
            let (priority, weight, port) = (try word(), try word(), try word())
            return .location(Location(host: try name(), port: port, priority: priority, weight: weight))
        case .txt:
            var strings: [[UInt8]] = []
            while offset < end {
                let length = Int(try byte())
                if length > 0 { strings.append(try take(length)) }
            }
            return .text(strings)
        case .nsec:
            _ = try name()
            let (block, length) = (try byte(), Int(try byte()))
            guard block == 0, length <= 32 else { return nil }
            let bitmap = try take(length)
            let codes = (0..<length * 8).filter { bitmap[$0 / 8] & (0x80 >> ($0 % 8)) != 0 }
            return .onlyTypes(codes.map { RecordType(code: UInt16($0)) })
        default:
            return nil
        }
    }

    private mutating func name() throws(Malformed) -> Name {
        var spelling: [UInt8] = []
        spelling.reserveCapacity(Limits.labelBytes)
        var cursor = self
        var start = offset
        var pointers = 0
        while true {
            let length = Int(try cursor.byte())
            if length >= 0xC0 {
                let target = (length & 0x3F) << 8 | Int(try cursor.byte())
                if pointers == 0 { offset = cursor.offset }
                pointers += 1
                // Each pointer must lead before all that was read so far, which rules out loops.
                guard target >= Header.size, target < start, pointers <= Limits.pointersPerName else {
                    throw Malformed()
                }
                start = target
                cursor.offset = target
            } else if length == 0 {
                if pointers == 0 { offset = cursor.offset }
                return Name(spelling: spelling)
            } else {
                guard length <= Limits.labelBytes, spelling.count + 1 + length <= Limits.nameBytes else {
                    throw Malformed()
                }
                spelling.append(UInt8(length))
                spelling += try cursor.slice(length)
            }
        }
    }

    private mutating func byte() throws(Malformed) -> UInt8 {
        guard offset < end else { throw Malformed() }
        offset += 1
        return bytes[offset - 1]
    }

    private mutating func word() throws(Malformed) -> UInt16 {
        UInt16(try byte()) << 8 | UInt16(try byte())
    }

    private mutating func take(_ count: Int) throws(Malformed) -> [UInt8] { Array(try slice(count)) }

    private mutating func slice(_ count: Int) throws(Malformed) -> ArraySlice<UInt8> {
        guard count <= end - offset else { throw Malformed() }
        offset += count
        return bytes[offset - count..<offset]
    }
}
