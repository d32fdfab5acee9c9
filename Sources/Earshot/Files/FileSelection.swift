import EarshotFiles
import EarshotProtocol
import EarshotSystem

/// Files and folders as they were when they were looked through, ready to be sent to any number of members.
public struct FileSelection: Sendable {
    var listing: Listing

    /// What cannot be sent: special and unreadable files, private keys of Earshot's, and links that lead out of their folder.
    public var skipped: [SkippedFile] { listing.skipped.map(SkippedFile.init) }

    /// What the receiver is shown.
    public var summary: FileSummary { FileSummary(listing.offer) }

    /// The same files, offered as an update of the copy that this device has delivered from the same paths.
    ///
    /// If the receiver takes it as one, only the blocks that differ are sent. Otherwise it is a plain transfer.
    public func asUpdate() -> FileSelection {
        var update = self
        update.listing.offer.isUpdate = true
        return update
    }
}

extension Node {
    /// Looks through files and folders. It leaves out every identity file, of this node or another.
    ///
    /// A path that is itself a symbolic link is followed. One inside a folder never is.
    /// It changes nothing, and cancelling stops it.
    /// - Throws: `storage` if one of the paths cannot be read; `notPermitted` if one is an identity file;
    ///   `tooLarge` beyond 10 million entries or 200 levels.
    public func selectFiles(_ paths: [String]) async throws -> FileSelection {
        try await selectFiles(bytePaths: paths.map { Array($0.utf8) })
    }

    /// As ``selectFiles(_:)``, for paths that may not be UTF-8.
    public func selectFiles(bytePaths paths: [[UInt8]]) async throws -> FileSelection {
        guard !paths.isEmpty else { throw EarshotError.invalid("Give at least one path.") }
        guard paths.count <= Limits.items else {
            throw EarshotError(.tooLarge, "Give at most \(Limits.items) paths, or their folder.")
        }
        do { return try await engine.select { try paths.map(Scan.Item.init(path:)) } } catch let problem as Scan.Problem
        {
            throw EarshotError(problem)
        }
    }
}

extension Engine {
    /// Throws a `Scan.Problem` as it is.
    func select(_ items: @escaping @Sendable () throws -> [Scan.Item]) async throws -> FileSelection {
        let scan = Scan(cryptography: platform.cryptography)
        return try await withTaskCancellationHandler {
            try await scheduler.runBlocking { [homeFolder] in
                let keys = KeyGuard(home: homeFolder, fileName: IdentityFile.name, heading: IdentityFile.heading)
                return FileSelection(listing: try scan.run(items(), sparing: keys))
            }
        } onCancel: {
            scan.isCancelled.store(true, ordering: .relaxed)
        }
    }
}

extension Scan.Item {
    /// It blocks.
    init(path: [UInt8]) throws {
        let real: [UInt8]
        do { real = try OpenFolder.realPath(of: path) } catch { throw Scan.Problem.unreadable(path, error) }
        let lastComponent = { (bytes: [UInt8]) in bytes.split(separator: UInt8(ascii: "/")).last.flatMap(FileName.init)
        }
        // For "." and "..", the folder's real name is the only one that it has.
        guard let realName = lastComponent(real) else {
            throw EarshotError.invalid("The root folder cannot be sent whole. Name the folders in it.")
        }
        self.init(name: lastComponent(path) ?? realName, realPath: real, label: path)
    }
}

extension EarshotError {
    init(_ problem: Scan.Problem) {
        func cannotSend(_ path: [UInt8], _ why: String) -> String {
            "Cannot send \(String(decoding: path, as: UTF8.self).escapedForDisplay): \(why)."
        }
        switch problem {
        case .unreadable(let path, let error): self.init(.storage, cannotSend(path, error.description), cause: error)
        case .notAFile(let path): self.init(.storage, cannotSend(path, "it is not a file or a folder"))
        case .link(let path):
            self.init(.storage, cannotSend(path, "only real folders lead to what is shared, and no link is followed"))
        case .privateKey(let path): self.init(.notPermitted, cannotSend(path, KeyGuard.reason))
        case .tooDeep:
            self.init(.tooLarge, "Folders are nested more than \(Limits.folderDepth) deep. Pack them into an archive.")
        case .tooLarge:
            self.init(.tooLarge, "A transfer may have at most \(Limits.entries) entries. Send it in parts.")
        }
    }
}
