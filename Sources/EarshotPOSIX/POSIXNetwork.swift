import EarshotMulticast
import EarshotPlatform

/// One node's sockets, its discovery and its alarm.
final class POSIXNetwork: Network {
    let discovery: any ServiceDiscovery
    let streams: any SecureStreams
    private let listInterfaces: () -> [NetworkInterface]
    private let loop: EventLoop
    private let alarm: Alarm
    /// What `close()` does, last first.
    private var cleanUp: [() -> Void]

    init(
        context: TLSContext, chosenInterfaces: [String]?, responder: DNSSD?, loop: EventLoop,
        delegate: any NetworkDelegate
    )
        throws(PlatformError)
    {
        self.loop = loop
        var cleanUp: [() -> Void] = [loop.stop]
        weak var streams: POSIXStreams?
        weak var discovery: MulticastDiscovery?
        weak var system: SystemDiscovery?
        let interfacesChanged = {
            delegate.interfacesChanged()
            discovery?.interfacesChanged()
            system?.interfacesChanged()
        }
        let (monitor, sockets, discoveryAlarm): (InterfaceMonitor, POSIXMulticast, Alarm)
        let builtIn: MulticastDiscovery
        do {
            alarm = try Alarm(on: loop, ring: delegate.alarmRang)
            cleanUp.append(alarm.close)
            discoveryAlarm = try Alarm(on: loop) { discovery?.alarmRang() }
            cleanUp.append(discoveryAlarm.close)
            cleanUp.append(try WakeDetector(on: loop, wokeUp: delegate.systemWokeUp).close)
            monitor = try InterfaceMonitor(chosen: chosenInterfaces, on: loop) {
                interfacesChanged()
                streams?.closeStreamsWithNoAddress()
            }
            cleanUp.append(monitor.close)
            sockets = try POSIXMulticast(
                on: loop, deliver: { discovery?.receive($0) }, problemsChanged: interfacesChanged)
            cleanUp.append(sockets.close)
            listInterfaces = {
                monitor.interfaces.map { interface in
                    var marked = interface
                    let own = sockets.problems[interface.index]
                    marked.discoveryProblem =
                        responder == nil ? own : interface.status == .usable ? system?.problem : nil
                    return marked
                }
            }
            builtIn = MulticastDiscovery(
                sockets: sockets, scheduler: loop, seed: OpenSSLCryptography().random(count: 32),
                interfaces: listInterfaces,
                setAlarm: discoveryAlarm.set, report: responder == nil ? delegate.discovered : { _ in })
            discovery = builtIn
            if let responder {
                let chosen = try SystemDiscovery(
                    library: responder, on: loop, isConfined: chosenInterfaces != nil, surveyor: builtIn,
                    interfaces: { monitor.interfaces }, report: delegate.discovered,
                    problemChanged: delegate.interfacesChanged)
                cleanUp.append(chosen.close)
                system = chosen
            }
        } catch {
            for step in cleanUp.reversed() { step() }
            throw error
        }
        let connections = POSIXStreams(
            context: context, monitor: monitor, on: loop, report: delegate.stream,
            deliverPacket: delegate.received(packet:))
        streams = connections
        (self.streams, self.discovery) = (connections, system ?? builtIn)
        self.cleanUp = cleanUp + [connections.closeAll]
    }

    var interfaces: [NetworkInterface] { listInterfaces() }

    func setAlarm(at time: Duration?) { alarm.set(to: time) }

    func makeAlarm(ring: @escaping () -> Void) throws(PlatformError) -> any NetworkAlarm {
        try Alarm(on: loop, ring: ring)
    }

    func close() {
        for step in exchange(&cleanUp, with: []).reversed() { step() }
    }
}
