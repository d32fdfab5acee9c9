/// Builds one packet with name compression. Sections must be written in their order.
struct MessageWriter {
    enum Section: Int {
        case question, answer, authority, additional
    }

    var isTruncated = false
    private let id: UInt16
    private let isResponse: Bool
    private var body: [UInt8] = []
    private var counts = [0, 0, 0, 0]
    private var suffixOffsets: [[UInt8]: Int] = [:]
    /// Ordinary resolvers expect no compression inside SRV records (RFC 6762, 18.14), nor inside NSEC records.
    private let isLegacy: Bool

    init(id: UInt16 = 0, isResponse: Bool, isLegacy: Bool = false) {
        self.id = id
        self.isResponse = isResponse
        self.isLegacy = isLegacy
    }

    var bytes: [UInt8] {
        let flags = (isResponse ? Header.response | Header.authoritative : 0) | (isTruncated ? Header.truncated : 0)
        return ([Int(id), Int(flags)] + counts).flatMap(Self.word) + body
    }

    func count(of section: Section) -> Int {
        counts[section.rawValue]
    }

    /// Adds the question if it fits.
    mutating func add(_ question: Question) -> Bool {
        let start = body.count
        write(question.name)
        write(question.type, anyClass: question.isForAnyClass, topBit: question.wantsUnicast)
        return keep(from: start, count: 1, in: .question, evenIfTooLarge: false)
    }

    /// Adds all the records or none, since half of a set would flush the other half from caches.
    mutating func add(_ records: [Record], to section: Section, evenIfTooLarge: Bool = false) -> Bool {
        let start = body.count
        for record in records { write(record) }
        return keep(from: start, count: records.count, in: section, evenIfTooLarge: evenIfTooLarge)
    }

    private mutating func keep(from start: Int, count: Int, in section: Section, evenIfTooLarge: Bool) -> Bool {
        guard evenIfTooLarge || Header.size + body.count <= Limits.packetBytes else {
            body.removeSubrange(start...)
            suffixOffsets = suffixOffsets.filter { $0.value < Header.size + start }
            return false
        }
        counts[section.rawValue] += count
        return true
    }

    private mutating func write(_ record: Record) {
        write(record.name)
        write(record.type, topBit: record.flushesCache)
        body += Self.word(Int(record.ttl >> 16)) + Self.word(Int(record.ttl & 0xFFFF)) + [0, 0]
        let start = body.count
        switch record.data {
        case .address(let address):
            body += address.bytes
        case .pointer(let name):
            write(name)
        case .location(let location):
            body += [location.priority, location.weight, location.port].flatMap { Self.word(Int($0)) }
            write(location.host, compressed: !isLegacy)
        case .text(let strings):
            // A TXT record holds at least one string (RFC 6763, 6.1).
            for string in strings.isEmpty ? [[]] : strings {
                body.append(UInt8(clamping: string.count))
                body += string.prefix(Int(UInt8.max))
            }
        case .onlyTypes(let types):
            write(record.name, compressed: !isLegacy)
            let codes = types.map { Int($0.code) }.filter { $0 < 256 }
            var bitmap = [UInt8](repeating: 0, count: (codes.max() ?? 0) / 8 + 1)
            for code in codes { bitmap[code / 8] |= 0x80 >> (code % 8) }
            body += [0, UInt8(bitmap.count)] + bitmap
        }
        body.replaceSubrange(start - 2..<start, with: Self.word(body.count - start))
    }

    private mutating func write(_ type: RecordType, anyClass: Bool = false, topBit: Bool) {
        body += Self.word(Int(type.code))
        body += Self.word(Int((anyClass ? RecordClass.any : RecordClass.internet) | (topBit ? RecordClass.topBit : 0)))
    }

    private mutating func write(_ name: Name, compressed: Bool = true) {
        var rest = name.spelling
        while let length = rest.first {
            if compressed, let offset = suffixOffsets[rest] {
                body += Self.word(0xC000 | offset)
                return
            }
            let offset = Header.size + body.count
            if compressed, offset < 0x4000 { suffixOffsets[rest] = offset }
            body += rest.prefix(1 + Int(length))
            rest = Array(rest.dropFirst(1 + Int(length)))
        }
        body.append(0)
    }

    private static func word(_ value: Int) -> [UInt8] {
        [UInt8(truncatingIfNeeded: value >> 8), UInt8(truncatingIfNeeded: value)]
    }
}
