import Testing

@testable import EarshotProtocol

@Suite struct TransferRuleTests {
    private static let attributes = FileAttributes(permissions: 0o644, seconds: -5, nanoseconds: 7)
    private static func name(_ text: String) -> FileName { FileName(text.utf8)! }
    private static let offer = TransferOffer(
        source: Array(0..<32), version: Array(1...32), names: [name("top")], itemCount: 1, fileCount: 1, entryCount: 3,
        byteCount: 2)
    private static let honest: [TransferRecord] = [
        .folder(name("top"), attributes), .file(name("a"), attributes, size: 2), .data([1, 2]),
        .link(name("l"), attributes, target: Array("a".utf8)), .endOfFolder, .end(skipped: 0),
    ]

    private func passes(_ records: [TransferRecord], resumeAt: Int64 = 0) -> Bool {
        var audit = TransferAudit(offer: Self.offer, resumeAt: resumeAt)
        return records.allSatisfy { (try? audit.check($0)) != nil }
    }

    @Test func aNameCannotLeadAnywhere() {
        for bad in ["", ".", "..", "a/b", "/", "../x", "a\0b", "/\u{301}x", String(repeating: "x", count: 256)] {
            #expect(FileName(bad.utf8) == nil, "\(bad)")
        }
        for good in ["...", ".a", "a\nb", "-rf", "a\\b", " ", String(repeating: "x", count: 255)] {
            #expect(FileName(good.utf8) != nil, "\(good)")
        }
        #expect(FileName([0xFF, 0xFE]) != nil)
    }

    @Test func aLinkStaysInsideItsTopLevelFolder() {
        for (target, depth) in [("a", 1), ("./a/b", 1), (".", 1), ("../a", 2), (".././../a/", 3), ("missing", 1)] {
            #expect(LinkTarget(Array(target.utf8), depth: depth) != nil, "\(target)")
        }
        for (target, depth) in [
            ("a", 0), ("..", 1), ("../../a", 2), ("/etc", 5), ("here/..", 5), ("a/../../..", 5), ("", 1), ("a\0", 1),
        ] {
            #expect(LinkTarget(Array(target.utf8), depth: depth) == nil, "\(target)")
        }
    }

    @Test func aNumberGoesBeforeTheExtensionAndTheNameStillFits() {
        let numbered = ["a.pdf", ".bashrc", "logs.tar.gz", "README", "a.b.c"].map {
            Self.name($0).numbered(2, isFolder: false).text
        }
        #expect(numbered == ["a (2).pdf", ".bashrc (2)", "logs (2).tar.gz", "README (2)", "a.b (2).c"])
        #expect(Self.name("v1.2").numbered(1, isFolder: true).text == "v1.2 (1)")
        let long = Self.name(String(repeating: "é", count: 125) + ".txt").numbered(1, isFolder: false)
        #expect(long.text == String(repeating: "é", count: 123) + " (1).txt")
    }

    @Test func recordsOffersAndRepliesReadBackAsWritten() throws {
        var bytes: [UInt8] = []
        for record in Self.honest + [.abandon] { record.encode(into: &bytes) }
        var rest = bytes[...]
        for record in Self.honest + [.abandon] { #expect(try TransferRecord(from: &rest) == record) }
        #expect(try TransferOffer(decoding: Self.offer.encoded) == Self.offer)
        for reply in [
            TransferReply.accepted(position: 9, hadOtherVersion: true), .progress(position: 1),
            .skipped(entry: 2, reason: "x"), .stored, .failed(.diskFull, text: "y"),
        ] {
            #expect(try TransferReply(body: Array(reply.encoded.dropFirst(2))) == reply)
        }
        #expect(
            FileAttributes(permissions: 0o6755, seconds: 0, nanoseconds: .max)
                == FileAttributes(permissions: 0o755, seconds: 0, nanoseconds: 999_999_999))
    }

    @Test func aSenderIsHeldToItsOffer() {
        let (honest, attributes) = (Self.honest, Self.attributes)
        #expect(passes(honest))
        #expect(passes(honest.prefix(2) + [.data([2])] + honest.suffix(3), resumeAt: 1))
        let lies: [[TransferRecord]] = [
            [.folder(Self.name("other"), attributes)], [honest[0], .file(Self.name("a"), attributes, size: 3)],
            honest.prefix(2) + [.data([1, 2, 3])], honest.prefix(2) + [.endOfFolder],
            honest.prefix(3) + [.file(Self.name("b"), attributes, size: 0)],
            honest.prefix(4) + [.folder(Self.name("more"), attributes)], honest.prefix(3) + honest.suffix(2),
            [.endOfFolder],
            [honest[0], .link(Self.name("l"), attributes, target: Array("..".utf8))],
            [.link(Self.name("top"), attributes, target: [0x61])],
            honest + [.abandon],
        ]
        for (index, lie) in lies.enumerated() { #expect(!passes(lie), "lie \(index)") }
    }

    @Test func depthAndCountsBeyondTheLimitsAreRefusedAtOnce() {
        var offer = Self.offer
        offer.entryCount = Limits.entries + 1
        #expect(throws: Violation.self) { try TransferOffer(decoding: offer.encoded) }
        offer.entryCount = 1000
        var audit = TransferAudit(offer: offer, resumeAt: 0)
        #expect((0..<1000).prefix { _ in (try? audit.check(Self.honest[0])) != nil }.count == Limits.folderDepth)
        #expect(throws: Violation.self) { try TransferBatch.size(fromHeader: [0xFF, 0, 0, 0]) }
    }

    @Test func damagedRecordsNeverTrap() {
        var chance = Chance(state: 3)
        var intact: [UInt8] = []
        for record in Self.honest { record.encode(into: &intact) }
        var refused = 0
        for _ in 0..<5000 {
            var bytes = intact[...]
            for _ in 0...chance.below(3) {
                bytes[chance.below(bytes.count)] = [0, 0xFF, chance.bytes(1)[0]][chance.below(3)]
            }
            var audit = TransferAudit(offer: Self.offer, resumeAt: Int64(chance.below(3)))
            do { while !bytes.isEmpty { try audit.check(TransferRecord(from: &bytes)) } } catch { refused += 1 }
        }
        #expect(refused > 2500)
    }
}
