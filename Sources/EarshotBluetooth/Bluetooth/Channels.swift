import EarshotPOSIX
import EarshotPlatform
import Glibc

/// A node's L2CAP listener and channels, with TLS on each.
final class Channels {
    private static let acceptsInOneTurn = 16

    private let loop: EventLoop
    private let factory: NarrowStream.Factory
    private var adapter: DeviceAddress?
    private var listener: WatchedDescriptor?
    private var streams: [Int: NarrowStream] = [:]
    private var lastAccepted = 0
    /// The dialled channels that have not connected yet.
    private(set) var dialling: Set<Int> = []
    var onEvent: ((Int, StreamEvent) -> Void)?

    init(platform: POSIXPlatform) {
        loop = platform.loop
        factory = NarrowStream.Factory(platform)
    }

    subscript(id: Int) -> NarrowStream? { streams[id] }

    /// Gives the PSM.
    func listen(at adapter: DeviceAddress) throws(PlatformError) -> UInt16 {
        stopListening()
        let (socket, psm) = try ChannelSocket.listen(at: adapter, on: loop)
        socket.onReady = { [weak self] _, _ in self?.accept() }
        socket.watch()
        (listener, self.adapter) = (socket, adapter)
        return psm
    }

    /// The kernel itself ends the channels of an adapter that has gone.
    func stopListening() {
        listener.take()?.close()
        adapter = nil
    }

    /// Goes on after a failure to accept.
    func resumeListening() { listener?.watch() }

    func dial(_ id: Int, _ target: DialTarget) -> StreamFault? {
        guard let adapter else { return .unreachable("Bluetooth is not available here") }
        guard let remote = DeviceAddress(host: target.host) else { return .unreachable("that is no Bluetooth address") }
        guard remote != adapter else { return .unreachable("an adapter cannot reach itself") }
        do {
            try add(id, ChannelSocket.dial(remote, psm: target.port, from: adapter, on: loop), target: target)
            dialling.insert(id)
            return nil
        } catch {
            return .unreachable(error.description)
        }
    }

    func close(_ id: Int) {
        dialling.remove(id)
        streams.removeValue(forKey: id)?.close()
    }

    func closeAll() {
        onEvent = nil
        stopListening()
        streams.keys.forEach(close)
    }

    private func accept() {
        for _ in 0..<Self.acceptsInOneTurn {
            guard let listener else { return }
            guard let (socket, remote, psm) = ChannelSocket.accept(from: listener, on: loop) else {
                // With no descriptor to spare, the socket stays ready, and watching it would spin.
                if errno == EMFILE || errno == ENFILE { listener.watch(reading: false) }
                return
            }
            lastAccepted -= 1
            guard (try? add(lastAccepted, socket, target: nil)) != nil else { continue }
            onEvent?(lastAccepted, .accepted(host: remote.host, port: psm))
        }
    }

    private func add(_ id: Int, _ socket: WatchedDescriptor, target: DialTarget?) throws(PlatformError) {
        streams[id] = try NarrowStream(
            socket: socket, target: target, from: factory,
            largestWrite: { [descriptor = socket.descriptor] in ChannelSocket.largestWrite(on: descriptor) },
            report: { [weak self] event in
                self?.dialling.remove(id)
                if case .closed = event { self?.streams[id] = nil }
                self?.onEvent?(id, event)
            })
    }
}
