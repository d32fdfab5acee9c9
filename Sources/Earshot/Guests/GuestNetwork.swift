import EarshotPlatform

/// What a guest has of the network: an alarm. It dials nobody over IP, and is neither found nor finds.
final class GuestNetwork: Network, SecureStreams, ServiceDiscovery {
    private let alarm: any NetworkAlarm

    init(alarm: any NetworkAlarm) { self.alarm = alarm }

    var interfaces: [NetworkInterface] { [] }
    var streams: any SecureStreams { self }
    var discovery: any ServiceDiscovery { self }

    func setAlarm(at time: Duration?) { alarm.set(to: time) }
    func close() { alarm.close() }

    func makeAlarm(ring: @escaping () -> Void) throws(PlatformError) -> any NetworkAlarm {
        throw PlatformError("A guest cannot have guests of its own.")
    }

    func listen(port: UInt16) -> UInt16 { 0 }
    func stopListening() {}
    func send(packet: [UInt8], host: String, port: UInt16) {}
    func dial(_ id: Int, _ target: DialTarget) -> StreamFault? {
        .unreachable("a guest reaches only its host's members")
    }
    func hasRoom(_ id: Int) -> Bool { false }
    func write(_ bytes: [UInt8], to id: Int) {}
    func finish(_ id: Int) {}
    func close(_ id: Int) {}

    func advertise(_ advertisements: [Advertisement]) {}
    func browse(_ services: [String]) {}
    func verify(_ instances: [ServiceInstance]) {}
    func refresh() {}
    func beginSurvey() {}
    func endSurvey() -> Survey { Survey() }
}
