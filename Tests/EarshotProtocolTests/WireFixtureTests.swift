import EarshotFoundation
import Testing

@testable import EarshotProtocol

/// Released peers speak these bytes. Never change a line of the fixture: add one for each new frame, record or reply.
@Suite struct WireFixtureTests {
    static let fixture = URL(filePath: #filePath).deletingLastPathComponent().appending(path: "Fixtures/version-1.txt")

    // No two fields of one value are alike, so that swapping them shows.
    private static func id(_ first: UInt8) -> RandomID { RandomID(bytes: Array(first..<first + 16))! }
    private static func digest(_ first: UInt8) -> [UInt8] { Array(first..<first + 32) }
    private static let node = NodeID(key: KeyID(bytes: digest(0x80))!, instance: id(0x10))
    private static let addresses = [Address(host: "192.0.2.1", port: 61_000), Address(host: "fe80::1", port: 258)]
    private static let attributes = FileAttributes(permissions: 0o754, seconds: -2, nanoseconds: 999_999_999)
    private static let names = [FileName("Küche".utf8)!, FileName([0xFF, 0x61])!]

    static var frames: [Frame] {
        [
            .hello(
                .init(
                    instance: id(0x10), uptimeMilliseconds: 0x5_0000_0000, port: 61_000, name: "Küche",
                    service: "earshot",
                    extensionBytes: [7, 8])),
            .refuse(.declined, text: "not now"), .keyProof(digest(1)),
            .invite(
                .init(
                    session: id(0x20), link: id(0x30), isMesh: true, isAutomatic: false, timeoutMilliseconds: 30_000,
                    introducedTo: id(0x40), purpose: "chat", context: [1, 2])),
            .invite(
                .init(
                    session: id(0x20), link: id(0x30), isMesh: false, isAutomatic: true, timeoutMilliseconds: .max,
                    introducedTo: nil, purpose: "", context: [])),
            .accept(session: id(0x20), isMesh: true),
            .ready(.init(existing: id(0x30), held: [id(0x40), id(0x30)], addresses: addresses)),
            .join(addresses: addresses), .resume(link: id(0x30), received: 0x5_0000_0000),
            .attach(number: 2, position: 3),
            .acknowledge(.init(received: 1, taken: 2, takenCharge: 3)), .goodbye(.left, text: "bye", taken: 4), .pause,
            .ping(1), .pong(2), .datagram(.text, [0x68, 0x69]), .pairCommit(digest(2)), .pairNonce(digest(3)),
            .pairReveal(digest(4)), .pairConfirm(addresses: addresses), .packetsArrive, .describe,
            .description([Array("es.v=1".utf8), []]), .message(.bytes, [0, 0xFF]), .message(.text, [0x68, 0x69]),
            .message(.typed(kind: "move"), [0x31]),
            .messageStart(.typed(kind: "map"), size: 0x400_0000, reservation: 7),
            .piece([1, 2]), .reserve(id: 7, size: 0x400_0000), .grant(id: 7), .release(id: 8), .addresses(addresses),
            .introduce(.init(node: NamedNode(id: node, name: "attic"), session: id(0x20), addresses: addresses)),
            .withdraw(node), .open(stream: 3, kind: StreamKind.bytes.rawValue, name: "log", header: [9]),
            .open(stream: 5, kind: StreamKind.request.rawValue, name: "sum", header: []),
            .open(stream: 7, kind: StreamKind.files.rawValue, name: "", header: []), .data(stream: 3, [1, 2]),
            .end(stream: 3), .credit(stream: 3, limit: 0x10_0000, hasReadEnd: true),
            .close(stream: 3, .withdrawn, text: "enough"), .bulk(link: id(0x50)),
            .hello(
                .init(
                    instance: id(0x10), uptimeMilliseconds: 1, port: 2, name: "a", service: "b", additions: .kinds)),
            .verdict(.init(refusal: nil, messages: [1..<2, 4..<0x5_0000_0000])),
            .verdict(.init(refusal: "no", messages: [2..<4])),
            .filter(KindFilter(isAllowList: true, kinds: ["move", "map"])), .filter(.all),
            .roster(digest: 0x0102_0304_0506_0708, isComplete: true), .known(tags: [1, 0x5_0000_0000]),
            .report(.init(stamp: 1, echo: 2, delay: 3, datagramsSent: 4, datagramsMissing: 5)),
            .seek(id: 7, NodeID(key: KeyID(front: .zero, back: .zero), instance: RandomID(high: 1, low: 2))),
            .reach(id: 7, .hops(3)),
            .hello(
                .init(
                    instance: RandomID(high: 1, low: 2), uptimeMilliseconds: 0, port: 0, name: "phone", service: "quiz",
                    additions: .guests,
                    guest: .init(tag: RandomID(high: 3, low: 4), hostInstance: RandomID(high: 5, low: 6)))),
            .introduce(
                .init(
                    node: NamedNode(
                        id: NodeID(key: KeyID(front: .zero, back: .zero), instance: RandomID(high: 1, low: 2)),
                        name: "phone",
                        role: .guest(
                            of: NodeID(
                                key: KeyID(front: RandomID(high: 9, low: 10), back: RandomID(high: 11, low: 12)),
                                instance: RandomID(high: 5, low: 6)))), session: RandomID(high: 7, low: 8),
                    addresses: [])),
        ]
    }

    static let offer = TransferOffer(
        source: digest(0x20), version: digest(0x40), names: names, itemCount: 2, fileCount: 3, entryCount: 5,
        byteCount: 0x5_0000_0000)

    static let records: [TransferRecord] = [
        .folder(names[0], attributes), .endOfFolder, .file(names[1], attributes, size: 0x5_0000_0000),
        .data([1, 2, 3]),
        .abandon, .link(names[0], attributes, target: Array("../a".utf8)), .end(skipped: 6),
    ]

    static let replies: [TransferReply] = [
        .accepted(position: 0x5_0000_0000, hadOtherVersion: true), .progress(position: 9),
        .skipped(entry: 4, reason: "no"),
        .stored, .failed(.other, text: "a"), .failed(.declined, text: "b"), .failed(.diskFull, text: "c"),
        .failed(.storage, text: "d"), .failed(.invalid, text: "e"),
    ]

    /// A line is a kind, a name, and bytes in hex.
    private func lines(_ kind: String) throws -> [(name: String, bytes: [UInt8])] {
        let lines = try String(contentsOf: Self.fixture, encoding: .utf8).split(separator: "\n")
        return lines.filter { $0.hasPrefix("\(kind) ") }.map { (line: Substring) -> (String, [UInt8]) in
            let words = line.split(separator: " ")
            let digits: [Int] = words[2].compactMap(\.hexDigitValue)
            let bytes = stride(from: 0, to: digits.count, by: 2).map { (i: Int) in UInt8(digits[i] * 16 + digits[i + 1])
            }
            return (String(words[1]), bytes)
        }
    }

    @Test func everyFrameReadsAndWritesAsItDid() throws {
        let stored = try lines("frame").map(\.bytes)
        #expect(try Frame.all(in: stored.flatMap(\.self)) == Self.frames)
        #expect(Self.frames.map(\.encoded) == stored)
        #expect(Set(stored.map { $0[0] }) == Set(FrameType.allCases.map(\.rawValue)))
    }

    @Test func everyReasonKeepsItsNumber() throws {
        let stored = try lines("reason")
        #expect(stored.map(\.name) == Reason.allCases.map { "\($0)" })
        #expect(stored.map(\.bytes) == Reason.allCases.map { [$0.rawValue] })
    }

    @Test func aComparingTransferReadsAndWritesAsItDid() throws {
        var offer = Self.offer
        (offer.canCompare, offer.isUpdate) = (true, true)
        #expect(offer.encoded == Self.offer.encoded + [3] && (try? TransferOffer(decoding: offer.encoded)) == offer)

        let records: [ContentRecord] = [
            .bytes(entry: 1, offset: 0x5_0000_0000, [1, 2]), .hash(entry: 2, Self.digest(0)[...]),
            .checksum(entry: 3, 1 << 64 | 2), .drop(entry: 4), .end,
        ]
        for (record, line) in zip(records, try lines("content")) {
            var (rest, written) = (line.bytes[...], [UInt8]())
            record.encode(into: &written)
            #expect(try ContentRecord(from: &rest) == record && written == line.bytes)
        }
        var origin: [UInt8] = []
        TransferRecord.origin(1 << 64 | 2).encode(into: &origin)
        #expect(try lines("origin").map(\.bytes) == [origin] && lines("content").count == records.count)
        var leftOut: [UInt8] = []
        TransferRecord.leftOut(path: "a/b", reason: "no").encode(into: &leftOut)
        #expect(try lines("leftOut").map(\.bytes) == [leftOut])

        let replies: [TransferReply] = [
            .accepted(position: 0, hadOtherVersion: false, method: .comparing), .holds([.init(entry: 1, length: 2)]),
            .lacks(entry: 1, 2..<5), .answered, .keptBoth(entry: 7),
            .outcome(reusedBytes: 1, replacedFiles: 2, startedOver: true),
        ]
        let stored = try lines("comparing").map(\.bytes)
        #expect(try stored.map { try TransferReply(body: Array($0.dropFirst(2))) } == replies)
        #expect(replies.map(\.encoded) == stored)
        #expect(try lines("share").map(\.bytes) == [ShareRequest(.update, paths: [[], [Self.names[1]]]).encoded])
    }

    @Test func aTransferReadsAndWritesAsItDid() throws {
        let offer = try #require(try lines("offer").first?.bytes)
        #expect(try TransferOffer(decoding: offer) == Self.offer)
        #expect(Self.offer.encoded == offer)

        let records = try lines("record").flatMap(\.bytes)
        var (rest, written) = (records[...], [UInt8]())
        for record in Self.records {
            #expect(try TransferRecord(from: &rest) == record)
            record.encode(into: &written)
        }
        #expect(written == records)
        #expect(try lines("batch").map(\.bytes) == [TransferBatch.header(size: records.count)])

        let replies = try lines("reply").map(\.bytes)
        #expect(try replies.map { try TransferReply(body: Array($0.dropFirst(2))) } == Self.replies)
        #expect(Self.replies.map(\.encoded) == replies)
    }
}
