import EarshotPlatform
import EarshotSystem

/// Why devices are seen and reached, or not.
public struct Diagnosis: Sendable {
    /// What happened to multicast on one interface.
    public struct Multicast: Hashable, Sendable {
        /// Its name, such as `wlan0`.
        public let interface: String
        /// Why nothing could be sent, or nil if something was.
        public let sendingProblem: String?
        /// Whether our own packets came back. If not, this device's firewall drops incoming multicast.
        public let hearsItself: Bool
        /// Whether multicast came from another device.
        public let hearsOthers: Bool
        /// The hosts of other devices that answer multicast DNS, for any service.
        public let responders: [String]
        /// Whether a program on this device answers too, such as Avahi or another node.
        public let hasLocalResponder: Bool
    }

    /// A device, and which of its addresses connect.
    public struct Device: Sendable {
        /// One address of a device, and how trying it went.
        public struct Route: Sendable {
            public let address: Address
            /// The round trip, or why there was none.
            public let result: Result<Duration, EarshotError>
        }

        /// Nil for a bare address that did not answer.
        public let id: PeerID?
        /// Its own word, or the name that it was paired under. It may be empty.
        public let name: String
        /// Whether discovery sees it.
        public let isDiscovered: Bool
        /// Whether it is in the trust store.
        public let isPaired: Bool
        /// Whether it is another program on this machine.
        public let isOnThisDevice: Bool
        /// The addresses that were tried.
        public let routes: [Route]

        /// Whether any of them answered.
        public var isReachable: Bool { routes.contains { (try? $0.result.get()) != nil } }
    }

    /// Whether the node can use its radio.
    public struct Bluetooth: Hashable, Sendable {
        /// Why it cannot be used, and what to do; nil if it works.
        public let problem: String?
    }

    /// The likeliest reason why a device is not found or not reached.
    @nonexhaustive
    public enum Cause: String, Hashable, Sendable {
        /// Other devices are seen and reached.
        case nothingWrong = "none"
        case noNetwork
        /// The system's responder is in use, and is missing or hangs.
        case responderFails
        case cannotSendMulticast
        case incomingMulticastBlocked
        case networkDropsMulticast
        case connectionsBlocked
        /// A device is on the same link, with an address in another subnet.
        case differentSubnets
        /// A route, usually a VPN's, takes the packets for a network that this device is on.
        case routeCoversNetwork
        case wrongIdentity
        case incompatibleVersion
        case copiedIdentity
        /// Multicast works, and no device advertises this service.
        case nobodyAdvertises
        /// The findings fit several causes.
        case unknown
    }

    /// All of this machine's, used or not.
    public let interfaces: [InterfaceStatus]
    /// One for each interface that is used.
    public let multicast: [Multicast]
    /// Nil if the node was not asked to use it.
    public let bluetooth: Bluetooth?
    /// At most 32.
    public let devices: [Device]
    /// For programs; ``explanation`` says it to people.
    public let cause: Cause
    /// The likely cause, in plain words.
    public let explanation: String
    /// The next thing to try.
    public let advice: String
}

/// A network interface, and whether the node uses it.
public struct InterfaceStatus: Hashable, Sendable {
    public let name: String
    /// Its IP addresses, as text.
    public let hosts: [String]
    public let isLoopback: Bool
    /// Why discovery does not use it, or nil if it does.
    public let reasonSkipped: String?
    /// What hinders discovery on it, such as another program that holds UDP port 5353. The node keeps trying.
    public let discoveryProblem: String?
    let interface: NetworkInterface

    init(_ interface: NetworkInterface) {
        self.interface = interface
        name = interface.name
        hosts = interface.addresses.map(\.text)
        isLoopback = interface.isLoopback
        discoveryProblem = interface.discoveryProblem
        switch interface.status {
        case .usable: reasonSkipped = nil
        case .noMulticast: reasonSkipped = "it carries no multicast; addresses and links work over it"
        case .notChosen: reasonSkipped = "it is not among the chosen interfaces"
        case .down: reasonSkipped = "it is switched off"
        case .noCarrier: reasonSkipped = "it has no cable or no Wi-Fi network"
        case .noAddress: reasonSkipped = "it has no address"
        }
    }
}
