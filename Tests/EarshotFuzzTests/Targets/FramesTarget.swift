@testable import EarshotProtocol

extension FuzzTarget {
    static let frames = FuzzTarget(
        name: "frames",
        parsers: [
            Parser(seeds: { Frame.samples.map { $0.typeAndBody } }, check: checkFrame),
            Parser(seeds: { streams }, check: checkReader), Parser(seeds: { streams }, check: checkLink),
            Parser(seeds: { CoreScript.seeds }, check: CoreScript.run),
        ])

    private static var streams: [[UInt8]] {
        let messages: [Frame] = [.message(.text, [0x68]), .message(.bytes, []), .message(.typed(kind: "move"), [0x31])]
        let pieces: [Frame] = [
            .messageStart(.bytes, size: 3, reservation: 0), .piece([1]), .grant(id: 1), .piece([2, 3]),
        ]
        let others: [Frame] = [.acknowledge(.init()), .unknown(type: 0xC1), .goodbye(.left, text: "bye", taken: 0)]
        return [messages, messages + pieces + messages + others, Frame.samples].map { $0.flatMap(\.encoded) }
    }

    /// The input is a type and a body.
    private static func checkFrame(_ input: [UInt8]) throws {
        guard let type = input.first, input.count <= Limits.frameBody,
            let frame = try? Frame(type: type, body: input.dropFirst())
        else { return }
        let bytes = frame.encoded
        try ensure(bytes[0] == type && bytes.count - 2 <= input.count, "a frame does not grow by being passed on")
        guard let addresses = frame.toldAddresses else {
            return try ensure(try Frame.all(in: bytes) == [frame], "a frame reads back")
        }
        try ensure(try Frame.all(in: bytes).map(\.toldAddresses) == [addresses.uniqued()], "addresses read back")
        try ensure(addresses.count <= Limits.addressesTold, "addresses are bounded")
        for host in addresses.map(\.host.utf8) {
            try ensure(host.count <= Limits.host && !host.contains(UInt8(ascii: "%")), "a host is short, with no zone")
        }
    }

    private static func checkReader(_ input: [UInt8]) throws {
        let whole = try read([input], takingRuns: false)
        let used = whole.joined().count
        try ensure(input.starts(with: whole.joined()), "frames are the bytes that came")
        let missing = 3 + (Int(input.byte(used + 1)) << 8 | Int(input.byte(used + 2))) - (input.count - used)
        try ensure(missing > 0, "less than a frame is held back")
        let reads = input.cutIntoReads()
        try ensure(try read(reads, takingRuns: false) == whole, "the cut into reads makes no difference")
        try ensure(try read([input], takingRuns: true) == whole, "a run reads as its frames do")
        try ensure(try read(reads, takingRuns: true) == whole, "runs read alike, however they are cut")
    }

    /// The bytes of each frame.
    private static func read(_ reads: [[UInt8]], takingRuns: Bool) throws -> [[UInt8]] {
        var (reader, frames) = (FrameReader(), [[UInt8]]())
        for read in reads {
            reader.append(read)
            while true {
                if takingRuns, var run = reader.nextMessageRun() {
                    let (count, charge) = (run.count, run.charge)
                    let payloads = Array(AnyIterator { run.popFirst() })
                    let charges = payloads.map { Window.charge(size: $0.bytes.count) }
                    try ensure(payloads.count == count && charges.reduce(0, +) == charge, "a run is weighed right")
                    frames += payloads.map { Frame.message($0.format, $0.bytes[...]).encoded }
                }
                guard let raw = reader.next() else { break }
                frames.append(Frame.bytes(type: raw.type, body: raw.body))
            }
        }
        return frames
    }

    /// The input is what a member sends.
    private static func checkLink(_ input: [UInt8]) throws {
        // Beyond its window, a run is refused whole and single messages one by one.
        guard input.count / 4 * Limits.messageOverhead < Limits.window else { return }
        let results = [[input], input.cutIntoReads()].map { reads in
            let puppet = Scene.linked.enter()
            defer { puppet.dismiss() }
            for read in reads { puppet.core.received(read, on: puppet.connection) }
            return puppet.events()
        }
        try ensure(results[0] == results[1], "the app sees the same, however the bytes are cut")
    }
}

extension Frame {
    var typeAndBody: [UInt8] { encoded.prefix(1) + Array(encoded.dropFirst(FrameReader.headerSize)) }

    static func bytes(type: UInt8, body: ArraySlice<UInt8>) -> [UInt8] {
        var bytes = [type]
        bytes.put(blob: Array(body.prefix(Limits.frameBody)))
        return bytes
    }

    fileprivate var toldAddresses: [Address]? {
        switch self {
        case .join(let addresses), .pairConfirm(let addresses), .addresses(let addresses): addresses
        case .ready(let ready): ready.addresses
        case .introduce(let introduction): introduction.addresses
        default: nil
        }
    }
}

extension Puppet {
    /// The core's records refer to each other until they are ended.
    func dismiss() {
        core.shutDown()
        core.discard(session)
    }
}
