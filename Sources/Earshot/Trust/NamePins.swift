import EarshotFoundation
import EarshotPlatform
import EarshotSystem

/// Which key first answered to each name, so that an app can notice when another takes it. A pin grants no trust.
///
/// They are in the file `names.json` of a home folder, which several processes can use at once.
public struct NamePins: Sendable {
    /// A name, and the device that it means.
    public struct Pin: Hashable, Sendable, Codable {
        public let name: String
        public let id: PeerID

        public init(name: String, id: PeerID) { (self.name, self.id) = (name, id) }
    }

    private struct Contents: Codable {
        var format = NamePins.version
        var names: [Pin]
    }

    private struct Heading: Decodable {
        let format: Int
    }

    private static let fileName = "names.json"
    private static let version = 1

    private let folder: PrivateFolder

    /// Nothing is read or made until it is used.
    public init(folder: String) { self.folder = PrivateFolder(path: folder) }

    /// - Throws: `storage` if the file is unreadable, damaged or of a later format.
    public func all() async throws -> [Pin] { try await onDisk { try decode(folder.read(Self.fileName)) } }

    /// Changes the pins under a lock, and gives them as they were before. A file that ``all()`` refuses is left alone.
    @discardableResult
    public func update(_ change: @escaping @Sendable (inout [Pin]) -> Void) async throws -> [Pin] {
        try await onDisk {
            var before: [Pin] = []
            try folder.update(Self.fileName) { bytes in
                before = try decode(bytes)
                var pins = before
                change(&pins)
                guard pins != before else { return nil }
                for pin in pins { try Validate.name(pin.name) }
                let encoder = JSONEncoder()
                encoder.outputFormatting = [.prettyPrinted, .sortedKeys]
                return Array(try encoder.encode(Contents(names: pins))) + [UInt8(ascii: "\n")]
            }
            return before
        }
    }

    private func onDisk(_ work: @escaping @Sendable () throws -> [Pin]) async throws -> [Pin] {
        do { return try await offload(work) } catch let error as PlatformError { throw EarshotError(.storage, error) }
    }

    private func decode(_ bytes: [UInt8]?) throws -> [Pin] {
        guard let bytes else { return [] }
        do {
            let format = try JSONDecoder().decode(Heading.self, from: Data(bytes)).format
            guard format <= Self.version else { throw EarshotError.laterFormat(of: path, format) }
            guard format > 0 else { throw damage("there is no format \(format)") }
            let pins = try JSONDecoder().decode(Contents.self, from: Data(bytes)).names
            if let bad = pins.first(where: { !Node.isValid(name: $0.name) }) {
                throw damage("\(bad.name.quoted) is not a name")
            }
            return pins
        } catch let error as DecodingError {
            throw damage(FileTrustStore.fault(in: error).escapedForDisplay)
        }
    }

    private var path: String { folder.path(of: Self.fileName) }

    private func damage(_ fault: String) -> EarshotError {
        EarshotError(
            .storage,
            "The list of pinned names \(path.escapedForDisplay) is damaged: \(fault). Mend it, or delete it to let any device take those names."
        )
    }
}
