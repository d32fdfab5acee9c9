import EarshotFiles
import EarshotFoundation
import EarshotSystem

/// A file, folder or link of a ``FileSelection``, for an app that sends it some other way than to a member.
public struct SelectedEntry: Sendable {
    /// Reads a file from its start. Its calls block. Use it from one thread at a time.
    public struct Reader {
        fileprivate var file: ListedFileReader
        fileprivate let entry: SelectedEntry

        /// Empty at the end. The last bytes come only if the file is still as it was selected.
        /// - Throws: `storage`.
        public mutating func read(upTo count: Int) throws -> [UInt8] {
            do { return try file.read(upTo: max(1, count)) } catch { throw entry.unreadable(error.reason) }
        }
    }

    fileprivate let listing: Listing
    fileprivate let index: Int

    /// From its top-level name down. Bytes that are not UTF-8 are replaced.
    public var path: String { listing.entries.path(of: index) }
    public var byteCount: Int64 { listing.entries[index].size }
    public var modified: Date {
        let time = listing.entries[index].status.modified
        return Date(timeIntervalSince1970: Double(time.seconds) + Double(time.nanoseconds) / 1e9)
    }

    public var kind: SharedEntry.Kind {
        switch listing.entries[index].status.kind {
        case .folder: .folder
        case .link: .link
        default: .file
        }
    }

    /// Opens a file, never through a link that has appeared since it was selected. It blocks.
    /// - Throws: `storage`.
    public func open() throws -> Reader {
        do {
            return Reader(
                file: try ListedFileReader(index, of: listing, checksum: Surroundings.cryptography.makeChecksum()),
                entry: self)
        } catch {
            throw unreadable(error.reason)
        }
    }

    fileprivate func unreadable(_ reason: String) -> EarshotError {
        EarshotError(.storage, "Cannot send \(path.escapedForDisplay): \(reason).")
    }
}

extension FileSelection {
    /// Depth first, without what is ``skipped``.
    public var entries: [SelectedEntry] { listing.entries.indices.map { SelectedEntry(listing: listing, index: $0) } }
}
