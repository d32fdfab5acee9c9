import Dispatch
import Earshot
import EarshotFoundation
import EarshotHTTP
import EarshotLocking

/// What lasts from one run to the next: the certificate, the port, and the guests that have been let in.
///
/// It is the file `guests.json` beside the node's identity, which other processes may change too.
final class GuestBook: Sendable {
    /// A guest. The two secrets that only its browser has stand here as their SHA-256.
    struct Entry: Codable, Equatable {
        let token: String
        let key: String
        var name: String

        var identity: [UInt8] { Array(token.utf8) }
    }

    struct Contents: Codable {
        var version = 1
        var port: UInt16?
        var certificate: Certificate?
        /// The one that came last is last.
        var guests: [Entry] = []

        init() {}

        init(decoding bytes: [UInt8], at path: String) throws {
            struct Heading: Decodable { let version: Int }
            // An editor may have added a byte order mark.
            let json = Data(bytes.trimmingPrefix([0xEF, 0xBB, 0xBF]))
            if let version = (try? JSONDecoder().decode(Heading.self, from: json))?.version, version > 1 {
                throw EarshotError(.storage, "\(path) has format \(version), from a later Earshot. Update this one.")
            }
            guard let contents = try? JSONDecoder().decode(Self.self, from: json),
                contents.guests.allSatisfy({ Node.isValid(name: $0.name) })
            else {
                throw EarshotError(
                    .storage,
                    "\(path) is damaged. Restore it from a backup, or delete it to forget all guests and get a new certificate."
                )
            }
            self = contents
        }
    }

    /// Nil for a throw-away identity.
    private let file: HomeFile?
    private let cached = Lock(Contents())
    private let queue = DispatchQueue(label: "earshot.guests")

    init(of node: Node) { file = node.homeFile(named: "guests.json") }

    /// As of the last change.
    var contents: Contents { cached.withLock(\.self) }

    func entry(forToken digest: String) -> Entry? { contents.guests.first { $0.token == digest } }

    func remember(_ entry: Entry) async throws {
        try await change {
            $0.guests = ($0.guests.filter { $0.token != entry.token } + [entry]).suffix(GuestLimits.remembered)
        }
    }

    func forget(token: String) async throws { try await change { $0.guests.removeAll { $0.token == token } } }

    /// Reads the file afresh, and writes it if `body` has changed anything.
    func change(_ body: @escaping @Sendable (inout Contents) throws -> Void) async throws {
        try await handOver(to: { queue.async(execute: $0) }, { try self.changeNow(body) })
    }

    private func changeNow(_ body: (inout Contents) throws -> Void) throws {
        var contents = contents
        if let file {
            try file.update { stored in
                contents = try stored.map { try Contents(decoding: $0, at: file.path.escapedForDisplay) } ?? Contents()
                try body(&contents)
                let encoder = JSONEncoder()
                encoder.outputFormatting = [.prettyPrinted, .sortedKeys, .withoutEscapingSlashes]
                let bytes = try encoder.encode(contents) + [0x0A]
                return stored?.elementsEqual(bytes) == true ? nil : Array(bytes)
            }
        } else {
            try body(&contents)
        }
        cached.withLock { $0 = contents }
    }
}
