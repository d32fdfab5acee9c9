import EarshotPlatform
import EarshotProtocol
import EarshotSystem

/// Lands one transfer: takes the sender's batches, and gives the replies. Its calls block.
///
/// Unchecked because a transfer uses it from one task, one call at a time.
package final class BatchStorer: @unchecked Sendable {
    /// The disk cannot hold what is offered.
    package struct NoRoom: Error {
        package let missingBytes: Int64
        /// Whether some of it is for files that are to replace others.
        package let isBesideOldFiles: Bool
    }

    /// A transfer that has landed.
    package struct Landed: Sendable {
        package let outcome: Publisher.Outcome
        package let fileCount: Int
        package let byteCount: Int64
        package let reusedBytes: Int64
        package let startedOver: Bool
        package let skippedCount: Int
        package let skipped: [Skip]
        /// Call it once the sender has heard. Until then, the same offer is taken for the same transfer.
        package let senderHasHeard: @Sendable () -> Void
    }

    /// A sender can make any number of entries fail, so not all are listed.
    private static let skippedListed = 10_000

    private let offer: TransferOffer
    private let sender: String
    private let deliveries: Deliveries?
    private let tree: StagedTree
    private let earlier: EarlierCopy
    /// Nil for a first transfer, whose data comes with its walk.
    private let comparer: Comparer?
    private var audit: TransferAudit
    private var openFolders: [Int] = []
    private var origin: UInt128 = 0
    private var writing: StagedFile?
    private var skipped: [Skip] = []
    private var skippedCount = 0
    private var publisher: Publisher?

    package var hasEnded: Bool { comparer?.hasEnded ?? audit.hasEnded }
    /// Nil until it is known what was there already.
    package var position: Int64? { comparer.map(\.position) ?? audit.position }

    package var acceptance: TransferReply {
        .accepted(
            position: 0, hadOtherVersion: false,
            method: comparer != nil ? .comparing : offer.canCompare ? .walkWithOrigins : .walk)
    }

    /// - Parameters:
    ///   - offer: What is to come.
    ///   - sender: Stands for the sender's key.
    ///   - staging: It is given up if this throws.
    ///   - deliveries: Where it is remembered, if it is.
    ///   - isUpdate: Whether it is to be merged into what this sender has delivered before.
    ///   - cryptography: For hashes.
    package init(
        _ offer: TransferOffer, from sender: String, in staging: Staging, deliveries: Deliveries?, isUpdate: Bool,
        cryptography: any Cryptography
    ) throws {
        (self.offer, self.sender, self.deliveries) = (offer, sender, deliveries)
        tree = StagedTree(in: staging, cryptography: cryptography)
        var known = deliveries?.search(from: sender, unheardOf: isUpdate ? nil : offer) ?? []
        if let plan = (try? staging.folder.file(Staging.planName).contents()).flatMap(Delivery.init(decoding:)) {
            known.insert((Set(plan.items.entries.map(\.origin)), { plan }), at: 0)
        }
        earlier = EarlierCopy(known, in: staging.destination)
        do {
            let leftOvers = try staging.leftOvers()
            if offer.canCompare, !known.isEmpty || !leftOvers.isEmpty {
                comparer = Comparer(tree, earlier, leftOvers: leftOvers, cryptography: cryptography)
            } else {
                comparer = nil
                // This sender cannot vouch for them.
                for name in leftOvers { try staging.folder.remove(name) }
                try staging.requireRoom(for: offer.byteCount)
            }
        } catch {
            staging.giveUp(keepingData: true)
            throw error
        }
        audit = TransferAudit(offer: offer, resumeAt: comparer == nil ? 0 : offer.byteCount)
    }

    /// Gives what to tell the sender.
    package func apply(_ batch: [UInt8]) throws -> [TransferReply] {
        var rest = batch[...]
        while !rest.isEmpty {
            if audit.hasEnded, let comparer {
                try comparer.apply(ContentRecord(from: &rest))
            } else {
                let record = try TransferRecord(from: &rest)
                try audit.check(record)
                try apply(record)
            }
        }
        let skips = exchange(&tree.newSkips, with: [])
        skippedCount += skips.count
        for (index, reason) in skips.prefix(Self.skippedListed - skipped.count) {
            skipped.append(Skip(path: tree.entries.path(of: index).prefix(utf8Count: 4096), reason: reason))
        }
        return skips.map { .skipped(entry: $0, reason: $1) } + (position.map { [.progress(position: $0)] } ?? [])
            + (comparer?.takeReplies() ?? [])
    }

    private func apply(_ record: TransferRecord) throws {
        // An empty file is whole at once, and may still be abandoned by the next record.
        if let file = writing, file.isWhole, record != .abandon {
            writing = nil
            try tree.finish(file)
        }
        switch record {
        case .origin(let tag): origin = tag
        case .leftOut(let path, let reason):
            if skipped.count < Self.skippedListed { skipped.append(Skip(path: path, reason: reason)) }
        case .folder(let name, let attributes):
            let index = add(.init(name, .folder, in: openFolders.last, attributes))
            openFolders.append(index)
            if let comparer { try comparer.enter(index) } else { try tree.makeFolder(index) }
        case .endOfFolder:
            try comparer?.leave(openFolders.last)
            openFolders.removeLast()
        case .file(let name, let attributes, let size):
            let index = add(.init(name, .file, in: openFolders.last, attributes, size: size))
            if let comparer { try comparer.expect(index) } else { writing = try tree.beginFile(index) }
        case .data(let bytes): try writing?.write(bytes)
        case .abandon:
            guard let file = writing.take() else { return }
            try? file.file.close()
            try tree.abandon(file.index)
        case .link(let name, let attributes, let target):
            let index = add(.init(name, .link, in: openFolders.last, attributes))
            if try comparer?.hasLink(index, to: target) != true { try tree.makeLink(index, to: target) }
        case .end(let count):
            skippedCount += count
            try comparer?.endWalk()
        }
    }

    private func add(_ entry: StagedTree.Entry) -> Int { tree.add(entry, origin: exchange(&origin, with: 0)) }

    // MARK: Ending

    /// Syncs what has come. Gives how many files it could replace.
    package func prepare(mayReplace: Bool) throws -> Int {
        let publisher = try Publisher(tree, mergingInto: earlier, mayReplace: mayReplace)
        self.publisher = publisher
        return publisher.replaceableCount
    }

    package func publish(replacing: Bool) throws -> Landed {
        let publisher = try publisher ?? Publisher(tree, mergingInto: earlier, mayReplace: false)
        let outcome = try publisher.publish(replacing: replacing)
        let heard = deliveries?.save(publisher.delivery, from: sender, of: offer)
        tree.staging.discard()
        let files = tree.entries.lazy.filter { $0.kind == .file && $0.state != .skipped }
        return Landed(
            outcome: outcome, fileCount: files.count, byteCount: files.reduce(0) { $0 + $1.size },
            reusedBytes: comparer?.reusedBytes ?? 0, startedOver: comparer?.startedOver ?? false,
            skippedCount: skippedCount, skipped: skipped, senderHasHeard: heard ?? {})
    }

    /// Where the files are, even if their folder has been moved meanwhile.
    package var destinationPath: [UInt8]? { tree.staging.destination.realPath }

    /// After a failure.
    package func giveUp(keepingData: Bool) {
        writing = nil
        comparer?.closeFiles()
        tree.closeFolders()
        tree.staging.giveUp(keepingData: keepingData)
    }
}

extension Staging {
    /// Before the first byte: partial data that cannot be finished would keep the disk full for everyone.
    package func requireRoom(for bytes: Int64, besideOldFiles: Bool = false) throws(BatchStorer.NoRoom) {
        if let free = folder.freeBytes, bytes > free {
            throw .init(missingBytes: bytes - free, isBesideOldFiles: besideOldFiles)
        }
    }
}
