@testable import EarshotProtocol

extension FuzzTarget {
    static let manifests = FuzzTarget(
        name: "manifests",
        parsers: [
            Parser(seeds: { transfers }, check: checkTransfer), Parser(seeds: { replies }, check: checkReply),
            Parser(seeds: { fileNames.map { Array($0.utf8) } }, check: checkFileName),
            Parser(seeds: { ["a", "../a/./b", "../..//x/"].map { [3] + Array($0.utf8) } }, check: checkLinkTarget),
            .uploadPath, .pageReport, .byteRange, .fileSummary, Parser(seeds: { contents }, check: checkContent),
            Parser(
                seeds: { [ShareRequest(.update, paths: [[], [FileName("a".utf8)!]]).encoded!] }, check: checkRequest),
        ])

    private static let fileNames = [
        "a", "logs.tar.gz", ".profile", "a:b?", String(repeating: "é", count: 125) + ".txt",
    ]
    private static let slash = UInt8(ascii: "/")

    private static var replies: [[UInt8]] {
        let replies: [TransferReply] = [
            .accepted(position: 7, hadOtherVersion: true), .progress(position: 9), .skipped(entry: 2, reason: "no"),
            .stored, .failed(.diskFull, text: "full"), .holds([.init(entry: 1, length: 5)]), .lacks(entry: 1, 0..<5),
            .answered,
            .keptBoth(entry: 1), .outcome(reusedBytes: 1, replacedFiles: 2, startedOver: true),
        ]
        return replies.map { Array($0.encoded.dropFirst(2)) }
    }

    /// The steps are the position to go on from, an offer, and batches.
    private static var transfers: [[UInt8]] {
        let (tree, file) = (FileName("tree".utf8)!, FileName("f".utf8)!)
        let attributes = FileAttributes(permissions: 0o644, seconds: 1, nanoseconds: 2)
        let offer = TransferOffer(
            source: Array(1...32), version: Array(2...33), names: [tree, file], itemCount: 2, fileCount: 3,
            entryCount: 5, byteCount: 9)
        return [0, 2].map { (resumeAt: UInt8) in
            let records: [TransferRecord] = [
                .folder(tree, attributes), .file(file, attributes, size: 4),
                .data([1, 2, 3, 4].dropFirst(Int(resumeAt))),
                .link(tree, attributes, target: file.bytes), .file(file, attributes, size: 0), .endOfFolder,
                .file(file, attributes, size: 5), .data([1]), .abandon, .end(skipped: 1),
            ]
            var batch: [UInt8] = []
            for record in records { record.encode(into: &batch) }
            return Steps.join([[resumeAt], offer.encoded, batch])
        }
    }

    private static func checkTransfer(_ input: [UInt8]) throws {
        if let size = try? TransferBatch.size(fromHeader: Array(input.prefix(4))) {
            try ensure(size <= 1 << 20 && input.starts(with: TransferBatch.header(size: size)), "a batch is bounded")
        }
        let steps = Steps.split(input)
        guard steps.count >= 2, let offer = try? TransferOffer(decoding: steps[1]) else { return }
        try ensure(steps[1].starts(with: offer.encoded.dropLast()), "an offer is what was read")
        try ensure(try TransferOffer(decoding: offer.encoded) == offer, "an offer reads back")
        try ensure(offer.names.count <= Limits.namesOffered && offer.byteCount >= 0, "an offer is bounded")
        let resumeAt = min(Int64(steps[0].byte(0)), offer.byteCount)
        var (audit, tally) = (TransferAudit(offer: offer, resumeAt: resumeAt), Tally())
        for batch in steps.dropFirst(2) {
            var rest = batch[...]
            while !rest.isEmpty {
                let before = rest.count
                guard let record = try? TransferRecord(from: &rest) else { return }
                try checkWriting(record, size: before - rest.count)
                guard (try? audit.check(record)) != nil else { return }
                try tally.add(record, to: offer, resumeAt: resumeAt)
            }
        }
    }

    private static func checkWriting(_ record: TransferRecord, size: Int) throws {
        var bytes: [UInt8] = []
        record.encode(into: &bytes)
        var rest = bytes[...]
        let again = try TransferRecord(from: &rest)
        if case .leftOut = record {
            // It holds text, which is mended when it is read and cut when it is written, but only once.
            var twice: [UInt8] = []
            again.encode(into: &twice)
            return try ensure(twice == bytes && rest.isEmpty, "a record of text reads back")
        }
        try ensure(bytes.count == size, "a record takes its own bytes")
        try ensure(again == record, "a record reads back")
    }

    private static var contents: [[UInt8]] {
        let records: [ContentRecord] = [
            .bytes(entry: 0, offset: 4, [1, 2]), .hash(entry: 0, Array(1...32)[...]), .checksum(entry: 0, 7),
            .drop(entry: 1),
            .end,
        ]
        return [records.reduce(into: []) { $1.encode(into: &$0) }]
    }

    /// All records count as those of one file of 6 bytes, of which 4 are held.
    private static func checkContent(_ input: [UInt8]) throws {
        var (rest, audit, written) = (input[...], ContentAudit(size: 6, held: 4), 0)
        while case let before = rest, let record = try? ContentRecord(from: &rest) {
            var bytes: [UInt8] = []
            record.encode(into: &bytes)
            try ensure(before.starts(with: bytes) && before.count == bytes.count + rest.count, "a record reads back")
            if case .hash = record, let block = try? audit.takeHash() { audit.ask(for: block) }
            guard case .bytes(_, let offset, let data) = record, (try? audit.take(data.count, at: offset)) != nil else {
                continue
            }
            written += data.count
            try ensure(written <= 6 && offset + Int64(data.count) <= 6, "no more is written than the file holds")
        }
    }

    private static func checkRequest(_ input: [UInt8]) throws {
        _ = try? ShareAnswer(body: input)
        guard let bytes = (try? ShareRequest(decoding: input))?.encoded else { return }
        try ensure(input.starts(with: bytes), "a request reads back")
    }

    private static func checkReply(_ body: [UInt8]) throws {
        guard let reply = try? TransferReply(body: body) else { return }
        let bytes = Array(reply.encoded.dropFirst(2))
        try ensure(bytes.count <= body.count && (try TransferReply(body: bytes)) == reply, "a reply reads back")
    }

    private static func checkFileName(_ bytes: [UInt8]) throws {
        func isOneComponent(_ bytes: [UInt8]) -> Bool {
            (1...255).contains(bytes.count) && !bytes.contains(0) && !bytes.contains(slash)
                && bytes != Array(".".utf8) && bytes != Array("..".utf8)
        }
        try ensure((FileName(bytes) != nil) == isOneComponent(bytes), "a name is what Linux takes as one")
        guard let name = FileName(bytes) else { return }
        try ensure(name.portable.portable == name.portable && name.portable.text.isSafeToDisplay, "portable is plain")
        for isFolder in [false, true] {
            let numbered = [1, 2, 10, Limits.items].map { name.numbered($0, isFolder: isFolder) }
            try ensure(Set(numbered).count == 4, "each number gives another name")
            for other in numbered {
                try ensure(isOneComponent(other.bytes), "a numbered name is a name")
                let isText = [bytes, other.bytes].map { String(validating: $0, as: UTF8.self) != nil }
                try ensure(!isText[0] || isText[1], "numbering splits no character")
            }
        }
    }

    /// The input is how many folders hold the link, and its target.
    private static func checkLinkTarget(_ input: [UInt8]) throws {
        var depth = Int(input.byte(0))
        guard let target = LinkTarget(Array(input.dropFirst()), depth: depth)?.bytes else { return }
        try ensure(depth > 0 && !target.isEmpty && target[0] != slash && !target.contains(0), "a target is relative")
        for part in target.split(separator: slash).map(Array.init) where part != Array(".".utf8) {
            // A name may be another link, which may lead as far up as the top-level folder.
            depth = part == Array("..".utf8) ? depth - 1 : 1
            try ensure(depth > 0, "a link stays within its top-level folder")
        }
    }
}

/// Counts, apart from the audit, what the records that it passed would put on a disk.
private struct Tally {
    private var depth = 0
    private var items: [FileName] = []
    private var (files, entries) = (0, 0)
    private var (announced, owed) = (Int64(0), Int64(0))
    private var hasEnded = false

    mutating func add(_ record: TransferRecord, to offer: TransferOffer, resumeAt: Int64) throws {
        try ensure(!hasEnded, "nothing follows the end")
        switch record {
        case .folder(let name, let attributes):
            try count(name, attributes)
            depth += 1
        case .endOfFolder:
            depth -= 1
        case .file(let name, let attributes, let size):
            try count(name, attributes)
            owed = max(0, announced + size - max(announced, resumeAt))
            (files, announced) = (files + 1, announced + size)
        case .data(let bytes):
            owed -= Int64(bytes.count)
        case .abandon:
            owed = 0
        case .link(let name, let attributes, let target):
            try count(name, attributes)
            try ensure(LinkTarget(target, depth: depth) != nil, "a link is judged at its own depth")
        case .origin:
            try ensure(depth == 0 && owed == 0, "an origin comes only before a top-level entry")
        case .leftOut:
            try ensure(owed == 0, "nothing is told of in the middle of a file")
        case .end:
            hasEnded = true
            let totals = (items.count, files, entries, announced)
            let offered = (offer.itemCount, offer.fileCount, offer.entryCount, offer.byteCount)
            try ensure(depth == 0 && owed == 0 && totals == offered, "a transfer that ends is what was offered")
        }
        try ensure((0...Limits.folderDepth).contains(depth) && owed >= 0, "records stay within their file and folder")
        try ensure(zip(items, offer.names).allSatisfy(==), "the names are those offered")
        try ensure(
            items.count <= offer.itemCount && files <= offer.fileCount && entries <= offer.entryCount
                && announced <= offer.byteCount, "no more comes than was offered")
    }

    private mutating func count(_ name: FileName, _ attributes: FileAttributes) throws {
        try ensure(owed == 0, "a file is whole before the next entry")
        try ensure(attributes.permissions <= 0o777 && attributes.nanoseconds < 1_000_000_000, "attributes are harmless")
        entries += 1
        if depth == 0 { items.append(name) }
    }
}
