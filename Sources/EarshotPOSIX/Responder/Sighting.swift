import EarshotPlatform

/// An instance as it is seen on one interface, with the requests that find out its port, text and addresses.
final class Sighting {
    typealias Start = (Operation.Request, @escaping (Operation.Reply) -> Void) -> Operation?

    private static let mostAddresses = 16
    private static let pauseAfterFailure = Duration.seconds(10)

    let instance: ServiceInstance
    let interface: NetworkInterface
    private(set) var description: (port: UInt16, text: [[UInt8]], heard: Duration)?
    private(set) var addresses: [IPAddress] = []
    /// Of the latest lookup; after one that failed, the earliest time for the next.
    private(set) var lookupTime: Duration?
    private var resolving: Operation?
    private var querying: (host: [UInt8], operations: [Operation])?

    init(of instance: ServiceInstance, on interface: NetworkInterface) {
        (self.instance, self.interface) = (instance, interface)
        if interface.isLoopback { addresses = [IPAddress(bytes: [127, 0, 0, 1])] }
    }

    var isBeingLookedUp: Bool { resolving != nil }
    var isResolved: Bool { description != nil && !addresses.isEmpty }

    /// It goes on until ``endLookup()``, so that changes are heard.
    func beginLookup(on loop: EventLoop, start: @escaping Start, changed: @escaping () -> Void) {
        lookupTime = loop.now
        let fail = { [unowned self] in
            endLookup()
            (description, lookupTime) = (nil, loop.now + Self.pauseAfterFailure)
            changed()
        }
        let start: Start = { request, take in
            let operation = start(request) { reply in
                guard !reply.hasFailed else { return fail() }
                take(reply)
                changed()
            }
            if operation == nil { fail() }
            return operation
        }
        resolving = start(.resolve(instance)) { [unowned self] reply in
            description = (reply.port, Self.strings(in: reply.data), loop.now)
            if !interface.isLoopback, querying?.host != reply.name { query(reply.name, start: start) }
        }
    }

    /// What it has found out is kept.
    func endLookup() {
        resolving.take()?.close()
        endQueries()
    }

    private func endQueries() { for operation in querying.take()?.operations ?? [] { operation.close() } }

    private func query(_ host: [UInt8], start: Start) {
        endQueries()
        querying = (host, [])
        for isIPv6 in [false, true] where isBeingLookedUp {
            var isFirst = true
            let operation = start(.addresses(host: host, isIPv6: isIPv6)) { [unowned self] reply in
                guard reply.data.count == (isIPv6 ? 16 : 4), case let address = IPAddress(bytes: reply.data),
                    !address.isLoopback
                else { return }
                // Those of an earlier lookup may be out of date.
                if exchange(&isFirst, with: false) { addresses.removeAll { $0.isIPv6 == isIPv6 } }
                addresses.removeAll { $0 == address }
                if reply.isAdded, addresses.count < Self.mostAddresses { addresses.append(address) }
            }
            if let operation { querying?.operations.append(operation) }
        }
    }

    private static func strings(in record: [UInt8]) -> [[UInt8]] {
        var (strings, rest): ([[UInt8]], ArraySlice<UInt8>) = ([], record[...])
        while let count = rest.popFirst().map(Int.init), count <= rest.count {
            if count > 0 { strings.append(Array(rest.prefix(count))) }
            rest = rest.dropFirst(count)
        }
        return strings
    }
}
