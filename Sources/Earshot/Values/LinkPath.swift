import EarshotPlatform

/// What carries a link.
@nonexhaustive
public enum LinkPath: String, Hashable, Sendable {
    /// IP, over a cable or Wi-Fi.
    case network
    case bluetooth
    /// Another member, which passes on what it cannot read.
    case relay
    /// Memory: the two are a host and its guest, or guests of one host.
    case process
}

/// A way to find and reach devices besides the IP network, for ``Node/Options/transports``.
///
/// `EarshotBluetooth` has `.bluetooth`, and `EarshotTesting` has `.simulatedBluetooth`.
public struct Transport: Sendable {
    let radio: any RadioSource

    package init(radio: any RadioSource) { self.radio = radio }
}

extension Address {
    /// What would carry a connection to this address.
    public var path: LinkPath {
        switch raw.carrier {
        case .process: .process
        case .ip: .network
        case .radio: .bluetooth
        case .relay: .relay
        }
    }
}

extension Session {
    /// What carries each member's link, or did before it was interrupted.
    ///
    /// A link prefers the network, and then Bluetooth. It moves when it can or must, with nothing lost.
    public var paths: Latest<[Peer: LinkPath]> {
        latest { [id] state in
            Dictionary(uniqueKeysWithValues: state.core.addresses(in: id).map { (Peer($0), Address($1).path) })
        }
    }

    /// Nil for a peer that is no member.
    public func path(to member: Peer) -> LinkPath? { statistics(of: member)?.path }

    /// For each member whose link is relayed, the member that relays it.
    public var relays: Latest<[Peer: Peer]> {
        latest { [id] state in
            Dictionary(uniqueKeysWithValues: state.core.addresses(in: id).map { (Peer($0), $1.detour?.relay) })
                .compactMapValues { $0.map(Peer.init) }
        }
    }
}
