import Dispatch
import Earshot
import EarshotFoundation
import EarshotHTTP
import EarshotLocking

/// Speaks LocalSend's protocol beside a node: on its interfaces, under its name, and with its trusted devices.
public final class LocalSend: Sendable {
    public struct SendingOptions: Sendable {
        public var pin: String?
        /// How long the other device's person gets to answer.
        public var patience: Duration
        /// Whether a device that has encryption switched off may be sent to.
        public var allowsPlainHTTP = false

        public init(pin: String?, patience: Duration) { (self.pin, self.patience) = (pin, patience) }
    }

    /// The other device wants a PIN, or another one.
    public struct PINNeeded: Error, Sendable {
        public let message: String
    }

    /// A packet may be lost, and a device may have only just begun to listen.
    private static let pausesBetweenAnnouncements: [Duration] = [.milliseconds(300), .seconds(1), .seconds(3)]

    /// Yields the devices nearby when they may have changed. It has one reader.
    public let changes: AsyncStream<[LocalSendDevice]>
    private let node: Node
    private let presence: Presence
    private let directory: Directory
    private let routes: Routes
    private let server: HTTPServer
    private let change: AsyncStream<[LocalSendDevice]>.Continuation
    private let storing = DispatchQueue(label: "localsend.json")
    private let tasks = Lock<(following: Task<Void, Never>?, announcing: Task<Void, any Error>?)>((nil, nil))

    /// - Parameters:
    ///   - node: Gives the name, the interfaces, the trusted devices and the home folder.
    ///   - recipient: Nil takes nothing, and leaves LocalSend's usual port to a program that does.
    ///   - isVisible: If not, only trusted devices learn of this one.
    public init(node: Node, recipient: (any LocalSendRecipient)?, isVisible: Bool = true) async throws {
        let listen = { try? SocketEnd.listen(isLoopbackOnly: false, port: $0) }
        let stored = try await blocking { _ in try Identity.of(node) }
        // The real LocalSend may have the usual port. Devices go by the one that is announced.
        let socket =
            try (recipient == nil ? nil : listen(Wire.port) ?? listen(stored.port))
            ?? SocketEnd.listen(isLoopbackOnly: false, port: 0)
        let port = SocketEnd.port(of: socket)
        var identity = stored
        if recipient != nil, port != stored.port || isVisible == (stored.isHidden ?? false) {
            (identity.port, identity.isHidden) = (port, !isVisible)
            try? await blocking { [identity] _ in try identity.store(in: node) }
        }
        let (changes, change) = AsyncStream<[LocalSendDevice]>.makeStream(bufferingPolicy: .bufferingNewest(1))
        (self.node, self.changes, self.change) = (node, changes, change)
        presence = try Presence(
            node: node, identity: identity, serverPort: port, isListening: recipient != nil, isVisible: isVisible)
        directory = Directory(node: node, presence: presence) { change.yield($0) }
        routes = Routes(node: node, presence: presence, directory: directory, recipient: recipient)
        server = try HTTPServer(routes, on: socket, certificate: presence.shown.certificate, connections: (128, 16))
        await use(node.interfaces.current)
        tasks.withLock {
            $0.following = Task { for await interfaces in node.interfaces { await self.use(interfaces) } }
        }
    }

    /// Ends the transfers that are coming in, and stores what is whole of them.
    public func stop() async {
        tasks.withLock { tasks in
            tasks.following?.cancel()
            tasks.announcing?.cancel()
        }
        await tasks.withLock(\.following)?.value
        presence.close()
        await directory.stop()
        await routes.stop()
        await server.stop()
        change.finish()
    }

    public var port: UInt16 { server.port }

    /// The ID under which another Earshot would list this device.
    public var fingerprint: String { presence.fingerprint.lowercased() }

    public func setVisible(_ isOn: Bool) {
        presence.isVisible = isOn
        storing.async { [node] in
            var identity = try? Identity.of(node)
            identity?.isHidden = !isOn
            try? identity?.store(in: node)
        }
        if isOn { announce() }
    }

    /// Asks the devices nearby to show themselves.
    public func announce() {
        presence.announce()
        let repeating = Task { [presence] in
            for pause in Self.pausesBetweenAnnouncements {
                try await Task.sleep(for: pause)
                presence.announce()
            }
        }
        tasks.withLock { exchange(&$0.announcing, with: repeating) }?.cancel()
    }

    /// The device at an IPv4 address, for a network with no multicast. Nil if none answers there.
    public func device(at host: String, port: UInt16?, allowingPlainHTTP: Bool) async throws -> LocalSendDevice? {
        let names: [String?] = node.chosenInterfaces == nil ? [nil] : presence.interfaces.map(\.name)
        for name in names {
            let endpoint = Endpoint(host: host, port: port ?? Wire.port, interface: name)
            do {
                return try await directory.probe(endpoint, claim: nil)
            } catch let error as EarshotError where error.code != .unavailable {}
            if allowingPlainHTTP, let claim = try? await askInPlain(endpoint) {
                return try await directory.probe(endpoint, claim: claim)
            }
        }
        return nil
    }

    private func askInPlain(_ endpoint: Endpoint) async throws -> DeviceInfo? {
        let answer = try await blocking { cancellation in
            try Client(endpoint, showing: nil, expecting: nil, cancellation: cancellation)
                .ask("info", json: DeviceInfo?.none, within: .seconds(5))
        }
        guard answer.status == 200 else { return nil }
        var info = try JSONDecoder().decode(DeviceInfo.self, from: answer.body)
        (info.protocol, info.announce) = ("http", false)
        return info
    }

    /// Returns when the device has answered that it has the text.
    public func send(_ text: String, to device: LocalSendDevice, options: SendingOptions) async throws {
        try await deliver(to: device, options) { try $0.send(text) }
    }

    /// The outcome counts the files that the device has answered for. The protocol does not say that they are on its disk.
    /// - Throws: If the offer was not accepted. `unreachable` and `wrongIdentity` mean that nothing was sent.
    public func send(
        _ selection: FileSelection, to device: LocalSendDevice, options: SendingOptions,
        progress: @escaping @Sendable (Int64) -> Void
    ) async throws -> LocalSendOutcome {
        try await deliver(to: device, options) { try $0.send(selection, progress: progress) }
    }

    private func deliver<Value: Sendable>(
        to device: LocalSendDevice, _ options: SendingOptions, _ send: @escaping @Sendable (Delivery) throws -> Value
    ) async throws -> Value {
        guard device.isEncrypted || options.allowsPlainHTTP else {
            throw EarshotError(
                .notPermitted,
                "\(device.name.escapedForDisplay) has encryption switched off, so nothing was sent. Switch it on in its LocalSend."
            )
        }
        return try await blocking { [presence] cancellation in
            let client = try Client(
                device.endpoint, showing: device.isEncrypted ? presence.certificate : nil,
                expecting: device.id.description, cancellation: cancellation)
            return try send(Delivery(device: device, client: client, sender: presence.info, options: options))
        }
    }

    private func use(_ interfaces: [InterfaceStatus]) async {
        let hasChanged = presence.use(interfaces) { [weak self] info, host, interface in
            self?.hear(info, from: host, on: interface)
        }
        guard hasChanged else { return }
        await directory.keep(onlyThoseOn: presence.interfaces.map(\.name))
        announce()
    }

    private func hear(_ info: DeviceInfo, from host: String, on interface: String) {
        guard info.fingerprint == presence.fingerprint else {
            // This thread is the socket's own, so a flood waits in the kernel, and is dropped there.
            let taken = DispatchSemaphore(value: 0)
            Task { [directory] in
                await directory.hear(info, from: host, on: interface)
                taken.signal()
            }
            return taken.wait()
        }
        // A command of this device's that only looks has just given out its own port, which will soon be closed.
        if presence.isListening, info.port != port, info.announce == true { presence.answerByMulticast() }
    }
}
