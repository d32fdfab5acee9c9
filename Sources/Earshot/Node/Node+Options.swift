import EarshotLinux
import EarshotPlatform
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

/// Where a node keeps its identity and its paired devices.
public struct Home: Hashable, Sendable {
    private enum Place: Hashable {
        case standard
        case folder(String)
        case nowhere
    }

    private let place: Place

    /// A folder for each service type: `$XDG_DATA_HOME/earshot/apps/SERVICE`, which is usually under `~/.local/share`.
    public static let standard = Home(place: .standard)
    /// A throw-away identity. Nothing is read or written.
    public static let ephemeral = Home(place: .nowhere)

    /// This folder, which is made if it is missing.
    public static func folder(_ path: String) -> Home { Home(place: .folder(path)) }

    /// The user's folder for Earshot, by the XDG Base Directory rules.
    public static var userFolder: String {
        let environment = ProcessInfo.processInfo.environment
        let absolute = { (name: String) in environment[name].flatMap { $0.hasPrefix("/") ? $0 : nil } }
        let data = absolute("XDG_DATA_HOME") ?? "\(absolute("HOME") ?? URL.homeDirectory.path)/.local/share"
        return "\(data)/earshot"
    }

    package func path(service: String) -> String? {
        switch place {
        case .standard: "\(Self.userFolder)/apps/\(service)"
        case .folder(let path): path
        case .nowhere: nil
        }
    }
}

/// Where nodes get their platform and trust store. A simulation replaces it for the tasks that it runs.
package struct Surroundings: Sendable {
    package typealias Make = @Sendable (_ service: String, Node.Options) async throws -> (any Platform, any TrustStore)

    @TaskLocal package static var current = Surroundings { service, options in
        let folder = options.home.path(service: service)
        guard folder != "" else { throw EarshotError.invalid("The path of the home folder is empty.") }
        return try await offload {
            do {
                let key = try folder.map(IdentityFile.loadOrCreate(in:)) ?? PrivateKey()
                let store: any TrustStore = folder.map(FileTrustStore.init(folder:)) ?? MemoryTrustStore()
                return (try LinuxPlatform(key: key, chosenInterfaces: options.interfaces), store)
            } catch let error as PlatformError {
                throw EarshotError(.system, error)
            }
        }
    }

    let make: Make

    package init(make: @escaping Make) { self.make = make }

    /// Real hashes, for a simulation that has none of its own.
    package static var cryptography: any Cryptography { OpenSSLCryptography() }
}
