import EarshotPOSIX

@testable import EarshotProtocol

extension FuzzTarget {
    static let datagrams = FuzzTarget(
        name: "datagrams", parsers: [Parser(seeds: { PacketScript.seeds }, check: PacketScript.run)])
}

/// A member that sends UDP packets, judged by a plain reading of `docs/protocol.md`.
///
/// Each step is an action, 8 bytes of counter, and content.
private struct PacketScript {
    private enum Action: UInt8 {
        case seal, sealAfterLast, flipBit, cutShort, unsealed
    }

    static var seeds: [[UInt8]] {
        func step(_ action: Action, _ counter: UInt64, _ content: [UInt8]) -> [UInt8] {
            var bytes = [action.rawValue]
            bytes.put(counter)
            return bytes + content
        }
        let text = Frame.datagram(.text, [0x68, 0x69]).encoded
        let largest = Frame.datagram(.bytes, ArraySlice(repeating: 1, count: 1164)).encoded
        return [
            [step(.seal, 0, []), step(.sealAfterLast, 1, Frame.datagram(.typed(kind: "move"), [0x31]).encoded)],
            [5, 0, 5, 132, 4, 6, .max, .max - 127, .max - 128].map { step(.seal, $0, text) },
            [step(.flipBit, 70, text), step(.cutShort, 33, text), step(.unsealed, 33, text), step(.seal, 33, text)],
            [step(.seal, 1, largest), step(.seal, 2, largest + [0]), step(.seal, 3, Frame.pause.encoded)],
        ].map(Steps.join)
    }

    /// The real cipher, so that the sanitizer sees the pointers that we give it.
    private static var crypto: Crypto {
        let (real, seeded) = (OpenSSLCryptography(), Crypto.seeded(1))
        return Crypto(
            random: seeded.random, sha256: seeded.sha256, hmac: { real.hmacSHA256(key: $0, message: $1) },
            secretsAreEqual: seeded.secretsAreEqual, seal: { real.seal($3, key: $0, nonce: $1, header: $2) },
            open: { real.open($3, key: $0, nonce: $1, header: $2) })
    }

    private static let secret = crypto.hmac(Puppet.exporter, Array("earshot datagram dialler".utf8))

    private let puppet = Puppet(.anyone, crypto: crypto).join()
    private var taken: Set<UInt64> = []
    private var last: UInt64 = 0

    static func run(_ input: [UInt8]) throws {
        var script = PacketScript()
        defer { script.puppet.dismiss() }
        for step in Steps.split(input) { try script.take(step) }
        try ensure(script.puppet.isConnected && script.puppet.events().count == 1, "no packet affects the link")
    }

    private mutating func take(_ step: [UInt8]) throws {
        guard let action = step.first.flatMap(Action.init) else { return }
        let number = (1...8).reduce(UInt64(0)) { $0 << 8 | UInt64(step.byte($1)) }
        let (counter, content) = (action == .sealAfterLast ? last &+ number : number, Array(step.dropFirst(9)))
        last = counter
        var header = Array(Self.secret[16..<24])
        header.put(counter)
        let nonce = [0, 0, 0, 0] + Array(header[8...])
        var packet = header + puppet.core.crypto.seal(Array(Self.secret[..<16]), nonce, header, content)
        var opens = false
        switch action {
        case .seal, .sealAfterLast:
            let highest = taken.max() ?? 0
            opens = packet.count <= 1200 && (counter > highest || highest - counter < 128) && !taken.contains(counter)
        case .flipBit: packet[Int(number / 8 % UInt64(packet.count))] ^= 1 << (number % 8)
        case .cutShort: packet.removeSubrange(Int(number % UInt64(packet.count))...)
        case .unsealed: packet = header + content
        }
        if opens { taken.insert(counter) }

        puppet.core.receivedPacket(packet)
        let arrived = Array(AnyIterator { [puppet] in puppet.core.nextDatagram(in: puppet.session)?.payload })
        let expected = opens ? Self.payload(in: content).map { [$0] } ?? [] : []
        try ensure(arrived == expected, "each true packet arrives once, and no other")
        let replies = puppet.send()
        try ensure(replies.isEmpty || (opens && replies == [.packetsArrive]), "only a true packet is answered")
        try ensure(!(opens && content.isEmpty && replies.isEmpty), "a probe is answered")
    }

    private static func payload(in content: [UInt8]) -> Payload? {
        let end = 3 + (Int(content.byte(1)) << 8 | Int(content.byte(2)))
        guard end <= content.count,
            case .datagram(let format, let bytes) = try? Frame(type: content[0], body: content[3..<end])
        else { return nil }
        return Payload(format: format, bytes: Array(bytes))
    }
}
