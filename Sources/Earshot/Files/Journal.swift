import FoundationEssentials

/// How far the data of a partial transfer is good.
struct Journal: Codable, Equatable {
    struct LaterFormat: Error {
        let format: Int
    }

    private struct Heading: Decodable {
        let format: Int
    }

    /// One sector, written in place: it needs no new room on a full disk, and is never torn.
    static let size = 512
    private static let latestFormat = 1

    var format = Journal.latestFormat
    var version: String
    /// Good until the system restarts, since it may not be on the disk yet.
    var written: Int64 = 0
    var boot: String?
    var synced: Int64 = 0

    /// Takes over as much of an earlier try as can be trusted.
    mutating func carryOn(from old: Journal, byteCount: Int64) {
        guard old.version == version, 0 <= old.synced, old.synced <= old.written, old.written <= byteCount else {
            return
        }
        synced = old.synced
        written = old.boot != nil && old.boot == boot ? old.written : old.synced
    }

    func encoded() throws -> [UInt8] {
        let text = Array(try JSONEncoder().encode(self))
        return text + repeatElement(UInt8(ascii: " "), count: Self.size - text.count)
    }
}

extension Journal {
    /// Nil for one that is damaged, which only costs the sending of everything again.
    init?(decoding bytes: [UInt8]) throws(LaterFormat) {
        guard let format = try? JSONDecoder().decode(Heading.self, from: Data(bytes)).format else { return nil }
        guard format <= Self.latestFormat else { throw LaterFormat(format: format) }
        guard format == Self.latestFormat, let journal = try? JSONDecoder().decode(Self.self, from: Data(bytes)) else {
            return nil
        }
        self = journal
    }
}
