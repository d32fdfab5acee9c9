import EarshotLocking
import EarshotSystem

/// Keeps small files by section and name: in a private folder or, for a node with no home, in memory. Its calls block.
///
/// No call fails. What is lost here only costs a second copy in place of an update.
package protocol DeliveryShelf: Sendable {
    func names(in section: String) -> [String]
    func read(_ name: String, in section: String) -> [UInt8]?
    func write(_ bytes: [UInt8], to name: String, in section: String)
    func remove(_ name: String, in section: String)
}

package struct FolderShelf: DeliveryShelf {
    private let path: String

    package init(path: String) { self.path = path }

    package func names(in section: String) -> [String] {
        ((try? folder(section)?.names()) ?? []).map { String(decoding: $0, as: UTF8.self) }
    }

    package func read(_ name: String, in section: String) -> [UInt8]? {
        try? folder(section)?.file(Array(name.utf8)).contents()
    }

    /// With no sync, which would slow every transfer down. A file that is cut short does not decode.
    package func write(_ bytes: [UInt8], to name: String, in section: String) {
        guard let folder = try? OpenFolder(path: "\(path)/\(section)", creatingWith: 0o700) else { return }
        try? folder.makeFile(Array(name.utf8), permissions: 0o600).write(bytes[...], at: 0)
    }

    package func remove(_ name: String, in section: String) { try? folder(section)?.remove(Array(name.utf8)) }

    private func folder(_ section: String) -> OpenFolder? { try? OpenFolder(path: "\(path)/\(section)") }
}

package final class MemoryShelf: DeliveryShelf {
    private static let most = (files: 4096, bytes: 64 << 20)

    /// Oldest first.
    private let files = Lock<[(section: String, name: String, bytes: [UInt8])]>([])

    package init() {}

    package func names(in section: String) -> [String] {
        files.withLock { $0.filter { $0.section == section }.map(\.name) }
    }

    package func read(_ name: String, in section: String) -> [UInt8]? {
        files.withLock { $0.first { $0.section == section && $0.name == name }?.bytes }
    }

    package func write(_ bytes: [UInt8], to name: String, in section: String) {
        files.withLock { files in
            files.append((section, name, bytes))
            var size = files.reduce(0) { $0 + $1.bytes.count }
            while files.count > Self.most.files || size > Self.most.bytes { size -= files.removeFirst().bytes.count }
        }
    }

    package func remove(_ name: String, in section: String) {
        files.withLock { $0.removeAll { $0.section == section && $0.name == name } }
    }
}
