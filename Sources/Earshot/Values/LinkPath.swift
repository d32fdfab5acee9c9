import EarshotPlatform

/// What carries a link.
@nonexhaustive
public enum LinkPath: String, Hashable, Sendable {
    /// IP, over a cable or Wi-Fi.
    case network
    case bluetooth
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
        case .ip: .network
        case .radio: .bluetooth
        }
    }
}

extension Session {
    /// What carries each member's link, or did before it was interrupted.
    ///
    /// A link prefers the network: it moves there when it can, and back when it must, with nothing lost.
    public var paths: Latest<[Peer: LinkPath]> {
        latest { [id] state in
            Dictionary(uniqueKeysWithValues: state.core.addresses(in: id).map { (Peer($0), Address($1).path) })
        }
    }

    /// Nil for a peer that is no member.
    public func path(to member: Peer) -> LinkPath? { address(of: member)?.path }
}
