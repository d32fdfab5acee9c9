import EarshotPlatform

/// The machine's interfaces, kept current.
final class InterfaceMonitor {
    private(set) var interfaces: [NetworkInterface] = []
    let chosen: [String]?
    private var notices: RoutingNotices?
    /// Kept open, so that changes are still seen when descriptors have run out.
    let kernel: RoutingTable

    init(chosen: [String]?, on loop: EventLoop, changed: @escaping () -> Void) throws(PlatformError) {
        self.chosen = chosen
        kernel = try RoutingTable()
        do {
            notices = try RoutingNotices(on: loop) { [unowned self] in
                guard let current = InterfaceList.read(from: kernel, chosen: chosen), current != interfaces else {
                    return
                }
                interfaces = current
                changed()
            }
        } catch {
            kernel.close()
            throw error
        }
        interfaces = InterfaceList.read(from: kernel, chosen: chosen) ?? []
    }

    func close() {
        notices.take()?.close()
        kernel.close()
    }
}
