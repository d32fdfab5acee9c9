import Testing

@testable import MulticastDNS

struct CodecTests {
    static let announcement = hex(
        """
        0000 8400 0000 0005 0000 0000
        05 5f63686174 04 5f746370 05 6c6f63616c 00  000c 0001 00000078 0004  01 70 c00c
        c028 0021 8001 00000078 000f  0000 0000 0050 06 702d686f7374 c017
        c028 0010 8001 00000078 0004  03 613d31
        c03e 0001 8001 00000078 0004  0a000009
        c03e 002f 8001 00000078 0005  c03e 00 01 40
        """)
    static let records =
        Stranger(label: "p").all + [
            Record(name: name("p-host.local"), data: .onlyTypes([.a]), ttl: 120, flushesCache: true)
        ]

    @Test func writesCompressedRecords() {
        #expect(response(Self.records) == Self.announcement)
    }

    @Test func readsCompressedRecords() {
        #expect(Message(Self.announcement) == Message(isResponse: true, answers: Self.records))
    }

    @Test func readsAndWritesQuestions() {
        let wire = hex("1234 0200 0001 0000 0000 0000  01 48 05 6c6f63616c 00 001c 8001")
        let question = Question(name: name("H.local"), type: .aaaa, wantsUnicast: true)
        #expect(query([question], id: 0x1234, truncated: true) == wire)
        #expect(Message(wire) == Message(id: 0x1234, isTruncated: true, questions: [question]))
    }

    @Test func foldsOnlyASCIILetters() {
        #expect(Set([name("Zebra.LOCAL"), name("zebrA.local")]).count == 1)
        #expect(name("É.local") != name("é.local"))
        #expect(name("@[.local") != name("`{.local"))
    }

    @Test func emptyTextIsOneEmptyString() {
        let record = Record(name: name("a"), data: .text([]), ttl: 1)
        #expect(response([record]).suffix(3) == [0, 1, 0])
        #expect(Message(response([record]))?.answers == [record])
    }

    @Test(arguments: [
        "0063 0001 00000078 0002 ffff",  // unknown type
        "0001 0003 00000078 0004 0a000001",  // another class
        "0001 0001 00000078 0003 0a0000",  // short address
        "0001 0001 00000078 0005 0a00000100",  // long address
        "002f 8001 00000078 0008 c00c 0000 0004 0000",  // NSEC with two-byte block fields
        "0010 0001 00000078 0002 0561",  // TXT string past its record
        "000c 0001 00000078 0002 c019",  // PTR to itself
    ])
    func badRecordDoesNotLoseTheNext(content: String) {
        let wire = hex("0000 8400 0000 0002 0000 0000  016100 \(content)  c00c 0001 0001 00000078 0004 0a000009")
        #expect(Message(wire)?.answers == [Record(name: name("a"), data: .address(v4(9)), ttl: 120)])
    }

    @Test(arguments: ["c00c", "0161 c00c", "c00e c00c", "c0ff", "c000", "4061 00", "8061 00"])
    func refusesLoopsAndBadLabels(name: String) {
        #expect(Message(hex("0000 0000 0001 0000 0000 0000 \(name) 0001 0001")) == nil)
    }

    @Test func refusesNamesOver255Bytes() {
        func wire(lastLabel: Int) -> [UInt8] {
            let labels = [63, 63, 63, lastLabel].map { String(repeating: "a", count: $0) }
            return query([Question(name: name(labels.joined(separator: ".")), type: .a)])
        }
        #expect(Message(wire(lastLabel: 62)) != nil)
        #expect(Message(wire(lastLabel: 63)) == nil)
    }

    @Test(arguments: ["2800", "8403"])
    func ignoresOtherOpcodesAndErrors(flags: String) {
        #expect(Message(hex("0000 \(flags) 0000 0000 0000 0000")) == nil)
    }

    @Test func everyTruncationYieldsOnlyWholeRecords() {
        for length in 0..<Self.announcement.count {
            let answers = Message(Array(Self.announcement.prefix(length)))?.answers ?? []
            #expect(answers.count < Self.records.count && Self.records.starts(with: answers))
        }
    }

    @Test func splitsResponsesWithoutLosingRecords() {
        let records = (0..<40).flatMap { Stranger(label: "p\($0)").all }
        let packets = Packing.response(
            answers: records.prefix(50).map { [$0] }, additionals: records[50...].map { [$0] })
        let messages = packets.compactMap(Message.init)
        #expect(packets.count > 1 && packets.allSatisfy { $0.count <= Limits.packetBytes })
        #expect(messages.flatMap { $0.answers + $0.additionals } == records)
    }

    @Test func tellsPacketKindFromTheHeader() {
        #expect(PacketKind(Self.announcement) == .response)
        #expect(PacketKind(query([])) == .query)
        #expect(PacketKind([0, 0, 0x84]) == nil)
    }
}
