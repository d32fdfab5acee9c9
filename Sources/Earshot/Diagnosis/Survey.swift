import EarshotPlatform
import MulticastDNS

/// A record of multicast DNS traffic, by interface.
struct Survey: Sendable {
    struct Traffic {
        var wasSent = false
        var problem: String?
        /// The kernel hands our own multicast back through the firewall, so its absence shows a local block.
        var heardOwn = false
        var heardOthers = false
        var responders: [IPAddress] = []
    }

    private static let respondersListed = 64

    private(set) var traffic: [Int: Traffic] = [:]

    mutating func sent(_ datagram: Datagram, problem: String?) {
        // Others find this device only through the shared port.
        guard datagram.peer == nil, datagram.usesGroupPort else { return }
        if let problem {
            traffic[datagram.interface, default: Traffic()].problem = problem
        } else {
            traffic[datagram.interface, default: Traffic()].wasSent = true
        }
    }

    mutating func heard(_ datagram: Datagram, on interface: NetworkInterface) {
        guard let source = datagram.peer?.address else { return }
        var record = traffic[interface.index] ?? Traffic()
        if datagram.usesGroupPort {
            if interface.addresses.contains(source) { record.heardOwn = true } else { record.heardOthers = true }
        }
        if PacketKind(datagram.bytes) == .response, !record.responders.contains(source),
            record.responders.count < Self.respondersListed
        {
            record.responders.append(source)
        }
        traffic[interface.index] = record
    }
}
