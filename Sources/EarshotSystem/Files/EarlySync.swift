import Dispatch
import EarshotLocking

/// A sync of a file system, on a thread of its own. It proves nothing, and only shortens the one that follows.
package final class EarlySync: Sendable {
    private let result = Lock<Result<Void, FileError>?>(nil)

    package init(of name: OpenFolder.Name, in parent: OpenFolder) throws(FileError) {
        // A descriptor of its own: each hears of a failed write once, and the later sync must hear of it too.
        nonisolated(unsafe) let folder = try parent.folder(name)
        DispatchQueue.global().async { [result] in
            let outcome = Result { () throws(FileError) in try folder.syncFileSystem() }
            result.withLock { $0 = outcome }
        }
    }

    package func hasEnded() throws(FileError) -> Bool { try result.withLock { $0 }?.get() != nil }
}
