import EarshotFoundation
import EarshotPlatform
import EarshotSystem

/// The trust store of a home folder: the file `trusted.json`, which several processes can use at once.
public struct FileTrustStore: TrustStore {
    private struct Contents: Codable {
        var format = FileTrustStore.version
        var devices: [PairedDevice]
    }

    private struct Heading: Decodable {
        let format: Int
    }

    private static let name = "trusted.json"
    private static let version = 1
    /// Used only when the kernel has no watch to spare.
    private static let pollingInterval = Duration.seconds(2)

    private let folder: PrivateFolder

    /// Nothing is read or made until it is used.
    public init(folder: String) { self.folder = PrivateFolder(path: folder) }

    public func devices() async throws -> [PairedDevice] { try await onDisk { try decode(folder.read(Self.name)) } }

    public func update(_ change: @escaping @Sendable (inout [PairedDevice]) -> Void) async throws {
        try await onDisk {
            try folder.update(Self.name) { bytes in
                let before = try decode(bytes)
                var devices = before
                change(&devices)
                return devices == before ? nil : try Self.encode(devices)
            }
        }
    }

    public func changes() -> AsyncStream<Void> {
        (try? folder.changes()) ?? AsyncStream { try? await Task.sleep(for: Self.pollingInterval) }
    }

    private func onDisk<Value: Sendable>(_ work: @escaping @Sendable () throws -> Value) async throws -> Value {
        do { return try await offload(work) } catch let error as PlatformError { throw EarshotError(.storage, error) }
    }

    static func encode(_ devices: [PairedDevice]) throws -> [UInt8] {
        let encoder = JSONEncoder()
        encoder.outputFormatting = [.prettyPrinted, .sortedKeys]
        let kept = devices.map {
            PairedDevice(id: $0.id, name: $0.name, addresses: PairedDevice.storable($0.addresses))
        }
        return Array(try encoder.encode(Contents(devices: kept))) + [UInt8(ascii: "\n")]
    }

    func decode(_ bytes: [UInt8]?) throws -> [PairedDevice] {
        guard let bytes else { return [] }
        let path = folder.path(of: Self.name)
        do {
            let format = try JSONDecoder().decode(Heading.self, from: Data(bytes)).format
            guard format <= Self.version else { throw EarshotError.laterFormat(of: path, format) }
            return try JSONDecoder().decode(Contents.self, from: Data(bytes)).devices
        } catch let error as DecodingError {
            throw EarshotError(
                .storage,
                "The list of paired devices \(path.escapedForDisplay) is damaged: \(Self.fault(in: error).escapedForDisplay). Mend it, or delete it and pair again.",
                cause: error)
        }
    }

    static func fault(in error: DecodingError) -> String {
        let place = { (path: [any CodingKey]) in
            "\"\(path.map { $0.intValue.map(String.init) ?? $0.stringValue }.joined(separator: "."))\""
        }
        switch error {
        case .keyNotFound(let key, let context): return "\(place(context.codingPath + [key])) is missing"
        case .typeMismatch(_, let context), .valueNotFound(_, let context):
            return "\(place(context.codingPath)) has a value of the wrong type"
        case .dataCorrupted(let context) where !context.codingPath.isEmpty: return context.debugDescription
        default: return "it is not JSON"
        }
    }
}
