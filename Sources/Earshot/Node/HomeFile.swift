import EarshotPlatform
import EarshotSystem

/// A small file beside a node's identity, for a library on top. Only this user can read it. Its calls block.
public struct HomeFile: Sendable {
    fileprivate let folder: PrivateFolder
    fileprivate let name: String

    public var path: String { folder.path(of: name) }

    /// Nil if there is no such file.
    /// - Throws: `storage`.
    public func read() throws -> [UInt8]? {
        do { return try folder.read(name) } catch { throw EarshotError(.storage, error) }
    }

    /// Replaces it with what `change` makes of it, unless that is nil. Other processes wait meanwhile, and a crash
    /// leaves the old or the new, whole.
    /// - Throws: `storage`, or what `change` throws.
    public func update(_ change: ([UInt8]?) throws -> [UInt8]?) throws {
        do { try folder.update(name, change) } catch let error as PlatformError { throw EarshotError(.storage, error) }
    }
}

extension Node {
    /// Nil for a node with a throw-away identity, which stores nothing.
    public func homeFile(named name: String) -> HomeFile? {
        engine.homeFolder.map { HomeFile(folder: PrivateFolder(path: $0), name: name) }
    }
}
