import Earshot
import EarshotBus

/// The calls to NetworkManager, over a connection of their own: closing it undoes what was bound to it.
struct NetworkManager: Sendable {
    static let service = "org.freedesktop.NetworkManager"
    private static let root = "/org/freedesktop/NetworkManager"
    /// Time for a person to answer the system's request for a password.
    private static let authorizationTime = Duration.seconds(120)

    private let bus: AsyncBus

    /// - Parameter onSignal: Gets the signals that were subscribed to, and nil if the bus is lost.
    static func connect(onSignal: @escaping @Sendable (BusMessage?) -> Void = { _ in }) async throws -> NetworkManager {
        let bus: AsyncBus
        do { bus = try await AsyncBus.open(onSignal: onSignal) } catch {
            throw EarshotError(
                .unavailable,
                "Setting up Wi-Fi needs NetworkManager, and there is no system D-Bus to reach it through.",
                cause: error)
        }
        return NetworkManager(bus: bus)
    }

    func close() { bus.close() }

    /// Gives NetworkManager's unique name.
    func subscribe(toDevice path: String) async throws -> String {
        let rules = [
            "sender='\(Self.service)',member='StateChanged',path='\(path)'",
            "sender='\(BusCall.busName)',member='NameOwnerChanged',arg0='\(Self.service)'",
        ]
        for rule in rules { try await send(.toBus("AddMatch", .string("type='signal',\(rule)"))) }
        return try await send(.toBus("GetNameOwner", .string(Self.service)))[0].text ?? ""
    }

    /// - Parameter interface: The part after NetworkManager's own name, such as `.Device`.
    @discardableResult
    func call(_ member: String, _ arguments: BusValue..., on path: String = root, interface: String = "") async throws
        -> BusMessage
    {
        try await send(
            BusCall(
                service: Self.service, path: path, interface: Self.service + interface, member: member,
                arguments: arguments), timeout: Self.authorizationTime)
    }

    func properties(of path: String = root, interface: String = "") async throws -> BusValue {
        try await send(
            BusCall(
                service: Self.service, path: path, interface: BusCall.properties, member: "GetAll",
                arguments: [.string(Self.service + interface)]))[0]
    }

    /// Nil for an object that has gone, or for the path `/`, which stands for none.
    func propertiesIfPresent(of path: String?, interface: String) async throws -> BusValue? {
        guard let path, path != "/" else { return nil }
        do { return try await properties(of: path, interface: interface) } catch let error as EarshotError {
            guard (error.cause as? BusError)?.kind.hasPrefix("Unknown") == true else { throw error }
            return nil
        }
    }

    @discardableResult
    private func send(_ call: BusCall, timeout: Duration = .seconds(25)) async throws -> BusMessage {
        do { return try await bus.call(call, timeout: timeout) } catch let error as BusError {
            throw EarshotError(error)
        }
    }
}

extension EarshotError {
    static let notPermittedToChangeWiFi = EarshotError(
        .notPermitted,
        "NetworkManager does not let this user change the Wi-Fi. Try from the desktop's own session, or as root.")

    fileprivate init(_ error: BusError) {
        if error.isServiceMissing {
            self.init(.unavailable, "Setting up Wi-Fi needs NetworkManager, which is not running.", cause: error)
        } else if error.isDenial {
            self.init(.notPermitted, Self.notPermittedToChangeWiFi.message, cause: error)
        } else {
            self.init(.system, "NetworkManager failed: \(error.message.escapedForDisplay)", cause: error)
        }
    }
}
