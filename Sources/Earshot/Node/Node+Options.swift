import EarshotProtocol
import FoundationEssentials

extension Node {
    /// Where a node keeps its state, and which networks it uses.
    public struct Options: Sendable {
        /// Where the identity and the paired devices are kept.
        public var home: Home
        /// Replaces the trust store of ``home``.
        public var trustStore: (any TrustStore)?
        /// Use only the interfaces of these names; nil for all. With `["lo"]`, nothing leaves the machine.
        ///
        /// Unless it is set to a list, it is that of `EARSHOT_INTERFACES`, if there is one.
        public var interfaces: [String]? {
            get { givenInterfaces ?? Self.interfacesInEnvironment }
            set { givenInterfaces = newValue }
        }
        /// The port to listen on; 0 for any. Nil prefers one that follows from the identity, so that paired devices
        /// find it again without multicast, and takes any other if that is in use.
        public var port: UInt16?
        /// Ways to find and reach devices besides the IP network, such as `.bluetooth`. Only one is a radio: the first.
        public var transports: [Transport]
        /// Starts the node with ``Node/isHidden`` set, so that there is no moment in which it answers a stranger.
        public var isHidden = false
        /// Whether members of a mesh that cannot reach each other are linked through a third. With false, this node
        /// neither relays for others nor uses a relay.
        public var usesRelays = true
        /// The most that it passes on for others, in bytes a second: by default 1 GiB.
        public var relayRate = Limits.relayRate
        /// What the node logs, and where to.
        public var logging = Logging.standard
        /// Takes the place of the first half of the random instance, and so is known wherever this node is.
        package var label: UInt64?
        private var givenInterfaces: [String]?

        public init(
            home: Home = .standard, trustStore: (any TrustStore)? = nil, interfaces: [String]? = nil,
            port: UInt16? = nil, transports: [Transport] = []
        ) {
            self.transports = transports
            self.home = home
            self.trustStore = trustStore
            givenInterfaces = interfaces
            self.port = port
        }

        private static var interfacesInEnvironment: [String]? {
            let names = ProcessInfo.processInfo.environment["EARSHOT_INTERFACES"]?.split {
                $0 == "," || $0.isWhitespace
            }
            return names?.isEmpty == false ? names?.map(String.init) : nil
        }
    }
}
