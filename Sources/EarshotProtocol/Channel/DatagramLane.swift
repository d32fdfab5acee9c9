/// Seals and opens the UDP packets of one connection, and knows whether ours get through.
struct DatagramLane {
    private struct Direction {
        let label: UInt64
        let key: [UInt8]

        init(exporter: [UInt8], isDialler: Bool, crypto: Crypto) {
            let secret = crypto.hmac(exporter, Array("earshot datagram \(isDialler ? "dialler" : "listener")".utf8))
            key = Array(secret.prefix(16))
            label = secret.dropFirst(16).prefix(8).reduce(0) { $0 << 8 | UInt64($1) }
        }
    }

    private static let headerSize = 16
    /// The header, and AES-GCM's tag.
    static let overhead = headerSize + 16

    private let outgoing: Direction
    private let incoming: Direction
    private var counter: UInt64 = 0
    private var seen = ReplayWindow()
    var lastConfirmed: Instant?
    var lastProbe: Instant?
    var lastReport: Instant?

    init(exporter: [UInt8], isDialler: Bool, crypto: Crypto) {
        outgoing = Direction(exporter: exporter, isDialler: isDialler, crypto: crypto)
        incoming = Direction(exporter: exporter, isDialler: !isDialler, crypto: crypto)
    }

    /// What packets for this lane start with.
    var label: UInt64 { incoming.label }

    static func label(of packet: [UInt8]) -> UInt64? {
        var reader = ByteReader(packet[...])
        return try? reader.u64()
    }

    mutating func seal(_ content: [UInt8], crypto: Crypto) -> [UInt8] {
        var header: [UInt8] = []
        header.put(outgoing.label)
        header.put(counter)
        counter += 1
        return header + crypto.seal(outgoing.key, Self.nonce(header), header, content)
    }

    /// Nil for a packet that is forged, damaged, repeated or too old. Only a true one moves the window.
    mutating func open(_ packet: [UInt8], crypto: Crypto) -> [UInt8]? {
        var reader = ByteReader(packet[...])
        guard (Self.overhead...Limits.packet).contains(packet.count), (try? reader.u64()) == label,
            let number = try? reader.u64(), seen.allows(number)
        else { return nil }
        let header = Array(packet.prefix(Self.headerSize))
        guard let content = crypto.open(incoming.key, Self.nonce(header), header, Array(reader.rest())) else {
            return nil
        }
        seen.insert(number)
        return content
    }

    private static func nonce(_ header: [UInt8]) -> [UInt8] { [0, 0, 0, 0] + header.suffix(8) }
}

/// Remembers which of the last 128 numbers have come.
struct ReplayWindow {
    private var highest: UInt64 = 0
    /// Bit n stands for `highest - n`.
    private var bits: UInt128 = 0

    func allows(_ number: UInt64) -> Bool {
        number > highest || (highest - number < UInt128.bitWidth && bits >> (highest - number) & 1 == 0)
    }

    mutating func insert(_ number: UInt64) {
        if number > highest {
            bits <<= min(number - highest, UInt64(UInt128.bitWidth))
            highest = number
        }
        bits |= 1 << (highest - number)
    }
}
