import EarshotLinux
import EarshotPlatform
import EarshotProtocol

/// Carries events from the network to the core, and the core's commands and bytes back.
///
/// Unchecked because every method runs on the loop, or in its place.
final class Driver: NetworkDelegate, @unchecked Sendable {
    private let engine: Engine
    private let requestedPort: UInt16?
    private var network: (any Network)?
    private var radioDiscovery: RadioDiscovery?
    /// The streams that we have dialled by radio.
    private var dialledByRadio: Set<ConnectionID> = []
    private var appTasks: AppTasks
    private var alarm: Duration?
    let discovery: Discovery

    private init(engine: Engine, port: UInt16?) {
        self.engine = engine
        requestedPort = port
        appTasks = AppTasks(engine: engine)
        discovery = Discovery(me: engine.me, seed: engine.platform.cryptography.random(count: 32))
    }

    static func start(_ engine: Engine, options: Node.Options, trustChanges: AsyncStream<Void>) async throws {
        try await withCheckedThrowingContinuation { continuation in
            engine.scheduler.submit {
                let driver = Driver(engine: engine, port: options.port)
                continuation.resume(with: Result { try driver.open(options.transports.first?.radio, trustChanges) })
            }
        }
    }

    private func open(_ radio: (any RadioSource)?, _ trustChanges: AsyncStream<Void>) throws {
        do throws(PlatformError) {
            network = try engine.platform.openNetwork(delegate: self)
            try listen()
        } catch {
            network.take()?.close()
            throw EarshotError(.system, error)
        }
        radioDiscovery = radio.map { RadioDiscovery($0, engine: engine, driver: self) }
        engine.update { ($0.driver, $0.hasRadio) = (self, radio != nil) }
        appTasks.follow(trustChanges)
    }

    // MARK: Lifetime

    func suspend() {
        engine.update { state in
            state.core.suspend()
            state.phase = .suspended
            state.chores.insert(.discovery)
            state.raise(.node)
        }
        network?.streams.stopListening()
        pump()
    }

    func resume() throws {
        guard engine.update({ $0.phase == .suspended }) else { return }
        do { try listen() } catch { throw EarshotError(.system, error) }
        engine.update { state in
            state.core.resume()
            state.phase = .running
            state.chores.insert(.discovery)
        }
    }

    /// Says the last goodbyes. The sockets stay, so that they can arrive.
    func windDown() {
        network?.streams.stopListening()
        engine.update { state in
            state.core.shutDown()
            state.wishes = DiscoveryWishes()
        }
        pump()
    }

    func stop() {
        windDown()
        engine.update { $0.stop() }
        appTasks.cancelAll()
        radioDiscovery.take()?.close()
        network.take()?.close()
    }

    private func listen() throws(PlatformError) {
        guard let network else { return }
        let previous = engine.update { $0.port }
        var ports = (requestedPort.map { [$0] } ?? Array(engine.me.id.usualPorts) + [0])[...]
        // After a suspension, members look for us on the port that we had.
        if previous != 0 { ports.insert(previous, at: 0) }
        while let port = ports.popFirst() {
            do {
                let bound = try network.streams.listen(port: port)
                engine.update { $0.port = bound }
                return interfacesChanged()
            } catch {
                guard error.kind == .addressInUse, !ports.isEmpty else { throw error }
            }
        }
    }

    // MARK: From the core

    func pump() {
        guard let network else { return }
        let (commands, writable, chores, isAlarmSet) = engine.updateWithoutClock { state in
            state.isPumpScheduled = false
            let isAlarmSet = exchange(&state.alarm, with: state.core.nextDeadline) == state.core.nextDeadline
            return (state.core.takeCommands(), state.core.takeWritable(), exchange(&state.chores, with: []), isAlarmSet)
        }
        for command in commands { carryOut(command, on: network.streams) }
        for connection in writable { flush(connection) }
        guard !chores.isEmpty || !isAlarmSet else { return }
        if chores.contains(.questions) { appTasks.askNewQuestions() }
        if chores.contains(.requests) { appTasks.serveRequests() }
        if chores.contains(.discovery) {
            let plan = engine.update { $0.discoveryPlan }
            discovery.apply(plan, on: network, now: now)
            radioDiscovery?.apply(plan)
        }
        if chores.contains(.descriptions) { engine.update { $0.publishNearby() } }
        if chores.contains(.warnOfUnread) {
            engine.warn(
                "A session turns peers away, since too many of its messages are unread. Read its `events`, or its `messages(of:)`."
            )
        }
        if chores.contains(.refresh) { discovery.refresh(now: now) }
        settle()
    }

    /// The part of ``pump()`` that another thread may do in place of the loop. What else is due schedules a pump.
    func flushAll() {
        let writable = engine.updateWithoutClock { state in
            state.isPumpScheduled = false
            return state.core.takeWritable()
        }
        for connection in writable { flush(connection) }
    }

    private var now: Duration { engine.scheduler.now }

    private func carryOut(_ command: Command, on streams: any SecureStreams) {
        switch command {
        case .dial(let id, let address):
            if address.isRadio { dialledByRadio.insert(id) }
            guard let carrier = carrier(of: id) else {
                return stream(id, did: .closed(.unreachable("this node does not use Bluetooth")))
            }
            guard let details = engine.updateWithoutClock({ $0.core.details(ofDial: id) }) else { return }
            let target = DialTarget(
                host: address.host, port: address.port, keyDigest: details.key?.bytes, segmentSize: details.segmentSize)
            if let fault = carrier.dial(id, target) { stream(id, did: .closed(fault)) }
        case .finish(let id): carrier(of: id)?.finish(id)
        case .close(let id):
            carrier(of: id)?.close(id)
            dialledByRadio.remove(id)
        case .sendPacket(let packet, let address): streams.send(packet: packet, host: address.host, port: address.port)
        }
    }

    private func carrier(of id: ConnectionID) -> (any ByteStreams)? {
        let isRadio = id <= Beacon.firstAcceptedStream || (!dialledByRadio.isEmpty && dialledByRadio.contains(id))
        return isRadio ? radioDiscovery?.radio : network?.streams
    }

    private func flush(_ id: ConnectionID) {
        guard let streams = carrier(of: id) else { return }
        while streams.hasRoom(id), let bytes = engine.updateWithoutClock({ $0.core.output(for: id) }) {
            streams.write(bytes, to: id)
        }
    }

    /// Sends what discovery has to say, publishes what it has learnt, and sets the alarm.
    func settle() {
        guard let network else { return }
        let peers = discovery.flush(on: network, now: now)
        let coreDeadline = engine.update { state in
            if let peers {
                state.onNetwork = peers
                state.publishNearby()
            }
            state.alarm = state.core.nextDeadline
            return state.alarm
        }
        let next = [coreDeadline, discovery.nextDeadline].compactMap(\.self).min()
        if next != alarm { network.setAlarm(at: next) }
        alarm = next
    }

    // MARK: From the network

    func alarmRang() {
        alarm = nil
        engine.update { state in
            if state.core.nextDeadline.map({ $0 <= state.core.now }) == true { state.core.tick() }
        }
        discovery.tick(now: now)
        settle()
    }

    func systemWokeUp() { engine.update { $0.core.wokeUp() } }

    func interfacesChanged() {
        guard let interfaces = network?.interfaces else { return }
        engine.update { state in
            state.interfaces = interfaces
            state.tellCoreWhereWeListen()
            state.chores.insert(.discovery)
            state.raise(.node)
        }
    }

    func received(_ datagram: Datagram) {
        discovery.receive(datagram, now: now)
        settle()
    }

    func received(packet: [UInt8]) { engine.update { $0.core.receivedPacket(packet) } }

    func stream(_ id: Int, did event: StreamEvent) {
        if case .drained = event { return flush(id) }
        engine.update { state in
            let core = state.core
            switch event {
            case .accepted(let host, let port): core.accepted(id, from: .init(host: host, port: port))
            case .reached: core.reached(id)
            case .secured(let digest, let exporter):
                if let key = KeyID(bytes: digest) { core.secured(id, key: key, exporter: exporter) }
            case .received(let bytes): core.received(bytes, on: id)
            case .closed(nil): core.closed(id, fault: nil)
            case .closed(.refused): core.closed(id, fault: .refused)
            case .closed(.unreachable(let why)): core.closed(id, fault: .unreachable(why))
            case .closed(.incompatible): core.closed(id, fault: .incompatible)
            case .closed(.broken(let why)): core.closed(id, fault: .broken(why))
            case .closed(.wrongKey(let digest)):
                if let key = KeyID(bytes: digest) { core.wasAnswered(id, byWrongKey: key) }
            case .drained: break
            }
        }
    }
}
