import EarshotFoundation
import EarshotProtocol

extension Node {
    /// Who speaks multicast DNS for a node. Nodes find each other whichever they use.
    @nonexhaustive public enum Discovery: String, Sendable {
        /// Earshot itself, which needs no daemon and shares UDP port 5353. It is the default on Linux.
        case builtIn = "built-in"
        /// The system's responder, through `dns_sd`. It is the default on macOS. On Linux it needs Avahi and its
        /// compatibility library.
        case system

        /// Reads a word as a person types it.
        public init?(typed word: String) {
            let letters = word.lowercased().filter(\.isLetter)
            self.init(rawValue: letters == "builtin" ? "built-in" : letters)
        }
    }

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
        /// Nil is that of `EARSHOT_DISCOVERY`, or else the system's default.
        public var discovery: Discovery?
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

        /// - Throws: If the variable has a value that means nothing.
        public func discoveryInEffect() throws -> Discovery {
            if let discovery { return discovery }
            let word = ProcessInfo.processInfo.environment["EARSHOT_DISCOVERY"] ?? ""
            if let chosen = Discovery(typed: word) { return chosen }
            guard word.allSatisfy(\.isWhitespace) else {
                throw EarshotError.invalid(
                    "EARSHOT_DISCOVERY is \"\(word.escapedForDisplay)\", and must be built-in or system.")
            }
            #if os(macOS)
                return .system
            #else
                return .builtIn
            #endif
        }

        private static var interfacesInEnvironment: [String]? {
            let names = ProcessInfo.processInfo.environment["EARSHOT_INTERFACES"]?.split {
                $0 == "," || $0.isWhitespace
            }
            return names?.isEmpty == false ? names?.map(String.init) : nil
        }
    }
}
