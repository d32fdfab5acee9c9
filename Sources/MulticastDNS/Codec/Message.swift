/// The fixed part of a DNS message (RFC 1035, 4.1.1).
enum Header {
    static let size = 12
    static let response: UInt16 = 0x8000
    static let opcode: UInt16 = 0x7800
    static let authoritative: UInt16 = 0x0400
    static let truncated: UInt16 = 0x0200
    static let responseCode: UInt16 = 0x000F
}

enum RecordClass {
    static let internet: UInt16 = 1
    static let any: UInt16 = 255
    /// Asks for a unicast answer in a question, and flushes caches in a record (RFC 6762, 18.12 and 18.13).
    static let topBit: UInt16 = 0x8000
}

struct RecordType: Hashable {
    var code: UInt16

    static let a = RecordType(code: 1)
    static let ptr = RecordType(code: 12)
    static let txt = RecordType(code: 16)
    static let aaaa = RecordType(code: 28)
    static let srv = RecordType(code: 33)
    static let nsec = RecordType(code: 47)
    static let any = RecordType(code: 255)

    static func address(_ family: Family?) -> RecordType {
        family == .v4 ? .a : .aaaa
    }
}

struct Question: Hashable {
    var name: Name
    var type: RecordType
    var wantsUnicast = false
    /// Kept only so that a legacy answer can repeat the question as it was asked (RFC 6762, 6.7).
    var isForAnyClass = false
}

/// The content of an SRV record.
struct Location: Hashable {
    var host: Name
    var port: UInt16
    var priority: UInt16 = 0
    var weight: UInt16 = 0
}

enum RecordData: Hashable {
    case address(HostAddress)
    case pointer(Name)
    case location(Location)
    /// Without empty strings, which mean nothing (RFC 6763, 6.1).
    case text([[UInt8]])
    /// An NSEC record in the restricted form of RFC 6762, 6.1: the types below 256 that the name has.
    case onlyTypes([RecordType])
}

struct Record: Hashable {
    var name: Name
    var data: RecordData
    var ttl: UInt32
    var flushesCache = false

    var type: RecordType {
        switch data {
        case .address(let address): .address(address.family)
        case .pointer: .ptr
        case .location: .srv
        case .text: .txt
        case .onlyTypes: .nsec
        }
    }

    /// Whether both state the same fact, for however long.
    func matches(_ other: Record) -> Bool {
        name == other.name && data == other.data
    }

    /// Without the cache-flush bit, so that the records that remain under this name are left alone.
    func withoutFlush(ttl: UInt32) -> Record {
        Record(name: name, data: data, ttl: ttl)
    }
}

struct Message: Hashable {
    var id: UInt16 = 0
    var isResponse = false
    var isTruncated = false
    var questions: [Question] = []
    var answers: [Record] = []
    /// In a query, the records that a probe proposes (RFC 6762, 8.2).
    var authorities: [Record] = []
    var additionals: [Record] = []
}
