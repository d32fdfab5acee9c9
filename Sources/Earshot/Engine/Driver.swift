import EarshotLocking
import EarshotPlatform
import EarshotProtocol

/// Carries events from the network to the core, and the core's commands and bytes back.
///
/// Unchecked because every method runs on the loop, or in its place.
final class Driver: NetworkDelegate, @unchecked Sendable {
    private let engine: Engine
    private let requestedPort: UInt16?
    private(set) var network: (any Network)?
    private var networkDiscovery: NetworkDiscovery
    private var radioDiscovery: RadioDiscovery?
    private lazy var relayed = TunnelCarrier(engine: engine) { [unowned self] in connection($0, did: $1) }
    /// Nil until a host has its first guest.
    private var inProcess: ProcessCarrier?
    /// Those of a host's guests, which stop with it.
    private var guests: [Driver] = []
    private var appTasks: AppTasks
    private var alarm: Duration?

    private init(engine: Engine, port: UInt16?) {
        self.engine = engine
        requestedPort = port
        appTasks = AppTasks(engine: engine)
        networkDiscovery = NetworkDiscovery(me: engine.me)
    }

    static func start(_ engine: Engine, options: Node.Options, trustChanges: AsyncStream<Void>) async throws {
        try await handOver(to: engine.scheduler.submit) {
            try Driver(engine: engine, port: options.port).open(options.transports.first?.radio, trustChanges)
        }
    }

    /// Starts a guest on this node's loop.
    func start(guest guestEngine: Engine) throws {
        guard let network else { throw EarshotError.closed }
        let guest = Driver(engine: guestEngine, port: nil)
        do { guest.network = GuestNetwork(alarm: try network.makeAlarm(ring: guest.alarmRang)) } catch {
            throw EarshotError(.system, error)
        }
        let exchange = inProcess?.exchange ?? ProcessCarrier.Exchange(scheduler: engine.scheduler)
        for driver in [self, guest] where driver.inProcess == nil {
            driver.inProcess = ProcessCarrier(engine: driver.engine, on: exchange, report: driver.connection)
        }
        guests = guests.filter { $0.network != nil } + [guest]
        guestEngine.update { $0.lifetime.start(guest) }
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
        engine.update { $0.lifetime.start(self) }
        appTasks.follow(trustChanges)
    }

    // MARK: Lifetime

    /// What the app has just sent must go before the connections do.
    private func writeWhatIsHeld() {
        engine.update { $0.core.endHolds() }
        pump()
    }

    func suspend() {
        writeWhatIsHeld()
        engine.update { $0.lifetime.setSuspended(true) }
        network?.streams.stopListening()
        pump()
    }

    func resume() throws {
        guard engine.update({ $0.lifetime.phase == .suspended }) else { return }
        do { try listen() } catch { throw EarshotError(.system, error) }
        engine.update { $0.lifetime.setSuspended(false) }
    }

    /// Says the last goodbyes. The sockets stay, so that they can arrive.
    func windDown() {
        writeWhatIsHeld()
        network?.streams.stopListening()
        engine.update { state in
            state.core.shutDown()
            state.discovery.endAll()
        }
        pump()
    }

    func stop() {
        for guest in exchange(&guests, with: []) { guest.stop() }
        windDown()
        engine.update { $0.lifetime.stop() }
        appTasks.cancelAll()
        radioDiscovery.take()?.close()
        inProcess.take()?.closeAll()
        network.take()?.close()
    }

    private func listen() throws(PlatformError) {
        guard let network else { return }
        let previous = engine.update { $0.listener.port }
        var ports = (requestedPort.map { [$0] } ?? Array(engine.me.id.usualPorts) + [0])[...]
        // After a suspension, members look for us on the port that we had.
        if previous != 0 { ports.insert(previous, at: 0) }
        while let port = ports.popFirst() {
            do {
                let bound = try network.streams.listen(port: port)
                engine.update { $0.listener.port = bound }
                return interfacesChanged()
            } catch {
                guard error.kind == .addressInUse, !ports.isEmpty else { throw error }
            }
        }
    }

    // MARK: From the core

    func pump() {
        guard let network else { return }
        if engine.updateWithoutClock({ $0.core.hasTunnelWork }) { relayed.serve() }
        let (commands, writable, jobs, deadline) = engine.updateWithoutClock {
            ($0.core.takeCommands(), $0.core.takeWritable(), $0.loopWork.beginPump($0.core), $0.core.nextDeadline)
        }
        commands.forEach(carryOut)
        writable.forEach(flush)
        if exchange(&alarm, with: deadline) != deadline { network.setAlarm(at: deadline) }
        guard !jobs.isEmpty else { return }
        if jobs.contains(.askApp) { appTasks.askApp() }
        if jobs.contains(.serveRequests) { appTasks.serveRequests() }
        if jobs.contains(.updateDiscovery) {
            let plan = engine.update {
                $0.lifetime.phase == .running ? $0.discovery.plan(listeningOn: $0.listener.port) : .init()
            }
            network.discovery.advertise(plan.advertised)
            network.discovery.browse(plan.browsed)
            radioDiscovery?.apply(plan)
        }
        if jobs.contains(.publishNearby) { engine.update { $0.discovery.publish(onNetwork: nil) } }
        if jobs.contains(.refreshDiscovery) { network.discovery.refresh() }
    }

    /// The part of ``pump()`` that another thread may do in place of the loop. What else is due schedules a pump.
    func flushAll() {
        let writable = engine.updateWithoutClock { state in
            state.loopWork.beginWriting()
            return state.core.takeWritable()
        }
        writable.forEach(flush)
    }

    private func streams(over carrier: Carrier) -> (any ByteStreams)? {
        switch carrier {
        case .process: inProcess
        case .ip: network?.streams
        case .radio: radioDiscovery?.radio
        case .relay: relayed
        }
    }

    private func carryOut(_ command: Command) {
        switch command {
        case .dial(let id, let address):
            guard let streams = streams(over: id.carrier) else {
                return connection(id, did: .closed(.unreachable("this node does not use Bluetooth")))
            }
            guard let details = engine.updateWithoutClock({ $0.core.details(ofDial: id) }) else { return }
            let target = DialTarget(
                host: address.host, port: address.port, keyDigest: details.key?.bytes, segmentSize: details.segmentSize)
            if let fault = streams.dial(id.number, target) { connection(id, did: .closed(fault)) }
        case .finish(let id): streams(over: id.carrier)?.finish(id.number)
        case .close(let id): streams(over: id.carrier)?.close(id.number)
        case .sendPacket(let packet, let address):
            network?.streams.send(packet: packet, host: address.host, port: address.port)
        }
    }

    private func flush(_ id: ConnectionID) {
        guard let streams = streams(over: id.carrier) else { return }
        while streams.hasRoom(id.number), let bytes = engine.updateWithoutClock({ $0.core.output(for: id) }) {
            streams.write(bytes, to: id.number)
        }
    }

    // MARK: From the network

    func alarmRang() {
        alarm = nil
        engine.update { state in
            state.loopWork.alarmRang()
            state.core.tick()
        }
    }

    func systemWokeUp() { engine.update { $0.core.wokeUp() } }

    func interfacesChanged() {
        guard let interfaces = network?.interfaces else { return }
        engine.update { $0.listener.interfaces = interfaces }
    }

    func discovered(_ changes: [DiscoveryChange]) {
        guard let discovery = network?.discovery else { return }
        let peers = networkDiscovery.apply(changes, of: discovery)
        engine.update { $0.discovery.publish(onNetwork: peers) }
    }

    func received(packet: [UInt8]) { engine.update { $0.core.receivedPacket(packet) } }

    func stream(_ id: Int, did event: StreamEvent) { connection(ConnectionID(carrier: .ip, number: id), did: event) }

    func connection(_ id: ConnectionID, did event: StreamEvent) {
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
