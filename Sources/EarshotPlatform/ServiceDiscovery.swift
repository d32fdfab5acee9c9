/// DNS-based service discovery on the IP network, by Earshot's own responder or by the system's. Use it on the loop only.
///
/// What it is asked for holds until it is changed, whatever becomes of the interfaces. What it finds goes to
/// ``NetworkDelegate/discovered(_:)``.
package protocol ServiceDiscovery: AnyObject {
    /// Replaces what is advertised.
    func advertise(_ advertisements: [Advertisement])
    /// Replaces the service types that are looked for. The instances of any other are lost.
    func browse(_ services: [String])
    /// These may have gone with no goodbye. Each that does not answer is lost.
    func verify(_ instances: [ServiceInstance])
    /// The process has been asleep, so what is known may be stale, here and elsewhere.
    func refresh()

    /// Asks every responder to speak, and records the traffic until as many surveys have ended as have begun.
    func beginSurvey()
    func endSurvey() -> Survey
}

/// One service type that a node offers.
package struct Advertisement: Equatable, Sendable {
    package let service: String
    package let port: UInt16
    /// The strings of its TXT record.
    package let text: [[UInt8]]

    package init(service: String, port: UInt16, text: [[UInt8]]) {
        self.service = service
        self.port = port
        self.text = text
    }
}

/// Names one advertisement on the network.
package struct ServiceInstance: Hashable, Sendable {
    package let service: String
    package let label: [UInt8]

    package init(service: String, label: [UInt8]) {
        self.service = service
        self.label = label
    }
}

/// What an instance says, and where it can be dialled.
package struct ResolvedInstance: Sendable {
    /// Each with the name of the interface on which it was heard.
    package let hosts: [(address: IPAddress, interface: String)]
    package let port: UInt16
    package let text: [[UInt8]]

    package init(hosts: [(address: IPAddress, interface: String)], port: UInt16, text: [[UInt8]]) {
        self.hosts = hosts
        self.port = port
        self.text = text
    }
}

/// What browsing has found out.
package enum DiscoveryChange: Sendable {
    /// It is new, or has changed.
    case resolved(ServiceInstance, ResolvedInstance)
    case lost(ServiceInstance)
}

/// What was seen of multicast DNS for a while, for a diagnosis.
package struct Survey: Sendable {
    /// On one interface.
    package struct Traffic: Sendable {
        package var wasSent = false
        package var problem: String?
        /// The kernel hands our own multicast back through the firewall, so its absence shows a local block.
        package var heardOwn = false
        package var heardOthers = false
        package var responders: [IPAddress] = []

        package init() {}
    }

    /// By the interface's index.
    package var traffic: [Int: Traffic] = [:]
    /// What is wrong with the system's responder, if that is in use.
    package var responderProblem: String?

    package init() {}
}
