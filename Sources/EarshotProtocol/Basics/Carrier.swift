/// What a connection travels over. All that the protocol does differently for one kind is stated here, best kind first.
package enum Carrier: Comparable, CaseIterable, Sendable {
    /// Memory, between a host and the guests that it runs.
    case process
    /// TCP and UDP, over a cable or Wi-Fi.
    case ip
    /// A Bluetooth LE channel.
    case radio
    /// A tunnel through a member that reaches both ends.
    case relay

    /// The wire has only hosts, so a radio's has a form of its own, such as `ble-00aa01000000-p`. A machine's name may
    /// start the same way. No host stands for a relay.
    init(host: String) {
        let bytes = host.utf8
        let isRadio = bytes.count == 18 && bytes.starts(with: "ble-".utf8) && bytes.dropLast().last == UInt8(ascii: "-")
        self = isRadio ? .radio : .ip
    }

    /// A link on a worse one keeps trying to move to a better one.
    static let best = Carrier.ip

    /// The head start that the address before one of this kind gets in a race.
    var handicap: Duration {
        switch self {
        case .process, .ip: .milliseconds(50)
        case .radio: .milliseconds(500)
        case .relay: .seconds(1)
        }
    }

    /// How long a host gets to answer a dial. On IP, a fresh SYN beats the kernel's back-off, so a redial gives up
    /// sooner. A radio connects only at the peer's next advertisement, which may be seconds away.
    func timeToAnswer(isRedial: Bool) -> Duration {
        switch self {
        case .ip: .seconds(isRedial ? 2 : 6)
        case .process, .radio, .relay: Timing.step
        }
    }

    /// The largest unreliable packet that can travel beside a connection, if any can. IPv6 carries this much on every
    /// link without fragments.
    var packetSize: Int? {
        switch self {
        case .ip: Limits.packet
        case .process, .radio, .relay: nil
        }
    }

    /// Whether a path may drop large segments with no word, so that smaller ones are worth a try.
    var hasSegments: Bool {
        switch self {
        case .ip: true
        case .process, .radio, .relay: false
        }
    }

    /// What one tunnel may put on a connection before the others have their turn. Their heartbeats wait for that long.
    var tunnelTurn: Int {
        switch self {
        case .process, .ip, .relay: 6 * Limits.streamData
        case .radio: 4 << 10
        }
    }

    /// Whether a second dial would only wait for the first.
    var dialsOneAtATime: Bool {
        switch self {
        case .ip: false
        case .process, .radio, .relay: true
        }
    }

    /// Whether a guest can be at its other end. A guest has no sockets, and no radio.
    var carriesGuests: Bool {
        switch self {
        case .process, .relay: true
        case .ip, .radio: false
        }
    }

    /// Whether the runs of one device are told apart by ports on a host that they share.
    var sharesHosts: Bool {
        switch self {
        case .ip: true
        case .process, .radio, .relay: false
        }
    }
}

/// Names one connection. Each carrier has numbers of its own.
package struct ConnectionID: Hashable, Sendable, CustomStringConvertible {
    package let carrier: Carrier
    /// Positive for connections that the core dials, negative for those that the carrier accepts.
    package let number: Int

    package init(carrier: Carrier, number: Int) {
        self.carrier = carrier
        self.number = number
    }

    var isOutgoing: Bool { number > 0 }

    package var description: String { "\(carrier)-\(isOutgoing ? "out" : "in")-\(number.magnitude)" }
}
