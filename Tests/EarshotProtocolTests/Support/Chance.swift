import EarshotLocking

@testable import EarshotProtocol

/// SplitMix64.
struct Chance: RandomNumberGenerator {
    var state: UInt64

    mutating func next() -> UInt64 {
        state &+= 0x9E37_79B9_7F4A_7C15
        var value = (state ^ (state >> 30)) &* 0xBF58_476D_1CE4_E5B9
        value = (value ^ (value >> 27)) &* 0x94D0_49BB_1331_11EB
        return value ^ (value >> 31)
    }

    mutating func below(_ limit: Int) -> Int { Int(next() % UInt64(limit)) }
    mutating func bytes(_ count: Int) -> [UInt8] { (0..<count).map { _ in UInt8(truncatingIfNeeded: next()) } }
}

extension Crypto {
    /// Its hashes scramble well enough to tell inputs apart, which is all that the protocol's rules depend on.
    static func seeded(_ seed: UInt64) -> Crypto {
        let chance = Lock(Chance(state: seed))
        let scramble: @Sendable ([UInt8]) -> [UInt8] = { bytes in
            var chance = Chance(state: 1)
            for byte in bytes { chance.state = chance.next() ^ UInt64(byte) }
            return chance.bytes(32)
        }
        return Crypto(
            random: { count in chance.withLock { $0.bytes(count) } }, sha256: scramble,
            hmac: { scramble($0 + [0] + $1) }, secretsAreEqual: { $0 == $1 },
            seal: { key, nonce, header, input in input + scramble(key + nonce + header + input).prefix(16) },
            open: { key, nonce, header, input in
                let content = Array(input.dropLast(16))
                return input.suffix(16) == scramble(key + nonce + header + content).prefix(16) ? content : nil
            })
    }
}

extension Frame {
    var encoded: [UInt8] {
        var bytes: [UInt8] = []
        encode(into: &bytes)
        return bytes
    }

    static func all(in bytes: [UInt8]) throws -> [Frame] {
        var reader = FrameReader()
        reader.append(bytes)
        var frames: [Frame] = []
        while let raw = reader.next() { frames.append(try Frame(type: raw.type, body: raw.body)) }
        return frames
    }

    /// One of each type.
    static var samples: [Frame] {
        let id = RandomID(high: 1, low: 2)
        let node = NodeID(key: KeyID(front: id, back: id), instance: id)
        let addresses = [Address(host: "192.0.2.1", port: 4000), Address(host: "fe80::1", port: 1)]
        let digest = [UInt8](1...32)
        return [
            .hello(
                Hello(instance: id, uptimeMilliseconds: 5, port: 9, name: "Küche", service: "test", extensionBytes: [7])
            ),
            .refuse(.declined, text: "no"), .keyProof(digest),
            .invite(
                Invite(
                    session: id, link: id, isMesh: true, isAutomatic: false, timeoutMilliseconds: 30_000,
                    introducedTo: nil, purpose: "", context: [1, 2])),
            .accept(session: id, isMesh: true), .ready(Ready(existing: id, held: [id], addresses: addresses)),
            .join(addresses: addresses), .resume(link: id, received: 3), .attach(number: 2, position: 0),
            .acknowledge(Acknowledgement(received: 1, taken: 2, takenCharge: 3)),
            .goodbye(.left, text: "bye", taken: 0),
            .pause, .ping(1), .pong(1), .datagram(.text, [1]), .pairCommit(digest), .pairNonce(digest),
            .pairReveal(digest),
            .pairConfirm(addresses: addresses), .packetsArrive, .describe, .description([[1, 2], []]),
            .message(.typed(kind: "move"), [1, 2, 3]),
            .messageStart(.text, size: 100_000, reservation: 0), .piece([1]), .reserve(id: 1, size: 2 << 20),
            .grant(id: 1), .release(id: 1), .addresses(addresses),
            .introduce(Introduction(node: NamedNode(id: node, name: "x"), session: id, addresses: addresses)),
            .withdraw(node), .open(stream: 3, kind: 0, name: "s", header: [1]), .data(stream: 3, [1]), .end(stream: 3),
            .credit(stream: 3, limit: 9, hasReadEnd: false), .close(stream: 3, .withdrawn, text: "x"), .bulk(link: id),
            .report(Report(stamp: 1, echo: 1, delay: 0, datagramsSent: 2, datagramsMissing: 1)),
            .verdict(Verdict(refusal: "x", messages: [0..<1])), .filter(KindFilter(isAllowList: true, kinds: ["move"])),
            .roster(digest: 7, isComplete: true), .known(tags: [7, 8]), .seek(id: 1, node), .reach(id: 1, .hops(2)),
        ]
    }
}
