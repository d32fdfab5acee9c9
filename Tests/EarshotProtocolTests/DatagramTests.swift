import EarshotPOSIX
import Testing

@testable import EarshotProtocol

@Suite struct DatagramTests {
    private let crypto: Crypto = {
        let real = OpenSSLCryptography()
        return Crypto(
            random: { real.random(count: $0) }, sha256: { real.sha256($0) },
            hmac: { real.hmacSHA256(key: $0, message: $1) },
            secretsAreEqual: { real.secretsAreEqual($0, $1) }, seal: { real.seal($3, key: $0, nonce: $1, header: $2) },
            open: { real.open($3, key: $0, nonce: $1, header: $2) })
    }()

    private func lane(isDialler: Bool, exporter: [UInt8] = Array(0..<32)) -> DatagramLane {
        DatagramLane(exporter: exporter, isDialler: isDialler, crypto: crypto)
    }

    private func packets(_ count: Int) -> [[UInt8]] {
        var sender = lane(isDialler: true)
        return (0..<count).map { sender.seal([UInt8(truncatingIfNeeded: $0)], crypto: crypto) }
    }

    /// The vectors of `docs/protocol.md`, which were computed with Python's `cryptography`.
    @Test(arguments: [
        (
            true,
            [
                "83253c01868cbd480000000000000000ed8d3ef57174f29027f4fdbfa124657d",
                "83253c01868cbd4800000000000000019e0e7baa9527ea4fc3464f94e593ac8a1cf05d03a03f",
            ]
        ),
        (
            false,
            [
                "f62dfec8db5716890000000000000000b12c9ff03b77d3019566f3da1f234122",
                "f62dfec8db57168900000000000000015ec84a33f0e08d30bac4109c298e732ec79d0e10a6b6",
            ]
        ),
    ])
    func packetsAreThoseOfTheSpecification(isDialler: Bool, expected: [String]) {
        var (sender, receiver) = (lane(isDialler: isDialler), lane(isDialler: !isDialler))
        for (content, vector) in zip([[], Frame.datagram(.text, [0x68, 0x69]).encoded], expected) {
            let packet = sender.seal(content, crypto: crypto)
            #expect(packet.map { String(0x100 + Int($0), radix: 16).dropFirst() }.joined() == vector)
            #expect(receiver.open(packet, crypto: crypto) == content)
        }
    }

    @Test func reorderedPacketsOpenOnceEachAndVeryOldOnesNotAtAll() {
        var receiver = lane(isDialler: false)
        let packets = packets(400)
        let order = [5, 0, 5, 4, 0, 132, 5, 6, 4, 399, 272, 271, 272]
        let opened = order.filter { receiver.open(packets[$0], crypto: crypto) != nil }
        #expect(opened == [5, 0, 4, 132, 6, 399, 272])
    }

    @Test func noAlteredPacketOpensOrSpoilsTheTrueOne() {
        var receiver = lane(isDialler: false)
        let packet = packets(1)[0]
        for bit in 0..<packet.count * 8 {
            var altered = packet
            altered[bit / 8] ^= 1 << (bit % 8)
            #expect(receiver.open(altered, crypto: crypto) == nil)
        }
        for length in 0..<packet.count { #expect(receiver.open(Array(packet.prefix(length)), crypto: crypto) == nil) }
        #expect(receiver.open(packet, crypto: crypto) == [0])
    }

    @Test func aPacketOpensNeitherBackAtItsSenderNorOnAnotherConnection() {
        var (sender, stranger) = (lane(isDialler: true), lane(isDialler: false, exporter: Array(1...32)))
        #expect(sender.open(packets(1)[0], crypto: crypto) == nil)
        #expect(stranger.open(packets(1)[0], crypto: crypto) == nil)
    }
}
