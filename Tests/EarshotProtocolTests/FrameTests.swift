import Testing

@testable import EarshotProtocol

@Suite struct FrameTests {
    @Test func everyTypeReadsBackAsWritten() throws {
        #expect(Frame.samples.map { $0.encoded[0] } == FrameType.allCases.map(\.rawValue))
        #expect(try Frame.all(in: Frame.samples.flatMap(\.encoded)) == Frame.samples)
    }

    @Test func layoutsAreThoseOfTheSpecification() {
        #expect(Frame.message(.text, [0x68, 0x69]).encoded == [0x40, 0, 3, 1, 0x68, 0x69])
        #expect(Frame.message(.typed(kind: "a"), [0x31]).encoded == [0x40, 0, 4, 2, 1, 0x61, 0x31])
        #expect(Frame.refuse(.full, text: "x").encoded == [2, 0, 3, 7, 1, 0x78])
        #expect(
            Frame.addresses([Address(host: "::1", port: 258)]).encoded == [0x46, 0, 7, 1, 3, 0x3A, 0x3A, 0x31, 1, 2])
    }

    @Test func framesSurviveArrivingByteByByte() throws {
        var reader = FrameReader()
        var frames: [Frame] = []
        for byte in Frame.samples.flatMap(\.encoded) {
            reader.append([byte])
            while let raw = reader.next() { frames.append(try Frame(type: raw.type, body: raw.body)) }
        }
        #expect(frames == Frame.samples)
    }

    @Test func aRunOfMessagesReadsAsItsFramesDo() throws {
        var chance = Chance(state: 3)
        let formats: [PayloadFormat] = [.bytes, .text, .typed(kind: "move"), .typed(kind: ""), .typed(kind: "züge")]
        var inRuns = 0
        for _ in 0..<500 {
            let usual = chance.below(formats.count)
            var bytes = (0..<8).flatMap { _ in
                Frame.message(
                    formats[chance.below(4) == 0 ? chance.below(formats.count) : usual],
                    chance.bytes(chance.below(6))[...]
                ).encoded
            }
            if chance.below(2) == 0 { bytes[chance.below(bytes.count)] = chance.bytes(1)[0] }
            guard var run = MessageRun(startOf: bytes[...]) else { continue }
            let frames = try Frame.all(in: Array(bytes.prefix(run.size)))
            #expect(run.count == frames.count)
            let (charge, payloads) = (run.charge, Array(AnyIterator { run.popFirst() }))
            #expect(payloads.map { Frame.message($0.format, $0.bytes[...]) } == frames)
            #expect(run.charge == 0 && charge == payloads.map { Window.charge(size: $0.bytes.count) }.reduce(0, +))
            inRuns += payloads.count
        }
        #expect(inRuns > 500)
    }

    @Test func laterFieldsAndOptionalFramesAreSkipped() throws {
        #expect(try Frame(type: 0x0D, body: [0, 0, 0, 0, 0, 0, 0, 9, 0xAA, 0xBB]) == .ping(9))
        #expect(try Frame(type: 0x99, body: [1, 2]) == .unknown(type: 0x99))
        #expect(try Frame(type: 2, body: [200, 0]) == .refuse(.other, text: ""))
        #expect(throws: Violation.self) { try Frame(type: 0x3F, body: []) }
    }

    @Test func aFrameCutShortIsRefused() {
        // The last field of these takes whatever is left.
        let openEnded: [FrameType] = [.message, .piece, .datagram, .data]
        for bytes in Frame.samples.map(\.encoded) where !openEnded.map(\.rawValue).contains(bytes[0]) {
            for end in 3..<bytes.count {
                #expect(throws: Violation.self) { try Frame(type: bytes[0], body: bytes[3..<end]) }
            }
        }
    }

    @Test func badNamesAndSizesAreRefused() {
        for name in ["", String(repeating: "x", count: 64)] {
            let hello = Frame.hello(.init(instance: .zero, uptimeMilliseconds: 0, port: 1, name: name, service: "a"))
            #expect(throws: Violation.self) { try Frame.all(in: hello.encoded) }
        }
        #expect(throws: Violation.self) { try Frame(type: 2, body: [1, 1, 0xFF]) }
        #expect(throws: Violation.self) { try Frame.all(in: Frame.reserve(id: 1, size: Limits.message + 1).encoded) }
    }

    @Test func aLongReasonIsCutBetweenCharacters() throws {
        let frames = try Frame.all(in: Frame.refuse(.declined, text: String(repeating: "é", count: 200)).encoded)
        #expect(frames == [.refuse(.declined, text: String(repeating: "é", count: 127))])
    }

    @Test func aZoneIsNeitherToldNorBelieved() throws {
        let frames = try Frame.all(in: Frame.addresses([Address(host: "fe80::1%eth0", port: 1)]).encoded)
        #expect(frames == [.addresses([Address(host: "fe80::1", port: 1)])])
        #expect(Address(host: "fe80::1", port: 1).scoped(to: ["a", "b"]).map(\.host) == ["fe80::1%a", "fe80::1%b"])
    }
}
