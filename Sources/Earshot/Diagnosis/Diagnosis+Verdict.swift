import EarshotPlatform
import EarshotSystem

// Weighs the findings, from the most certain cause to the least.
extension Diagnosis {
    private typealias Verdict = (cause: Cause, explanation: String, advice: String)

    private static let workaround =
        "Meanwhile, paired devices, HOST:PORT addresses and earshot:// links work without multicast."

    init(
        interfaces: [InterfaceStatus], multicast: [Multicast], bluetooth: Bluetooth?, devices: [Device], ownID: PeerID,
        service: String, responderProblem: String?, routing: Routing
    ) {
        let outward = multicast.filter { report in interfaces.contains { $0.name == report.interface && !$0.isLoopback }
        }
        let remote = devices.filter { !$0.isOnThisDevice }
        var verdict = Self.onlyByRadio(remote) ?? responderProblem.map(Self.responderFault)
        verdict = verdict ?? Self.localFault(interfaces: interfaces, outward: outward)
        verdict = verdict ?? Self.misrouting(among: remote, routing)
        verdict = verdict ?? Self.finding(among: remote, outward: outward, ownID: ownID)
        let (cause, explanation, advice) = verdict ?? Self.silence(outward: outward, service: service)
        self.init(
            interfaces: interfaces, multicast: multicast, bluetooth: bluetooth, devices: devices, cause: cause,
            explanation: explanation, advice: advice)
    }

    private static func onlyByRadio(_ devices: [Device]) -> Verdict? {
        guard devices.contains(where: \.isReachable),
            devices.flatMap(\.routes).allSatisfy({ $0.address.path == .bluetooth })
        else { return nil }
        return (
            .nothingWrong, "Other devices are seen and reached, but only over Bluetooth, which is slow.",
            "For large files, join a network that they are on, or let the two set up direct Wi-Fi."
        )
    }

    private static func responderFault(_ problem: String) -> Verdict {
        (
            .responderFails, "Nobody is found, because \(problem).",
            "Start or restart it, or choose the built-in discovery, as with EARSHOT_DISCOVERY=built-in. \(workaround)"
        )
    }

    private static func localFault(interfaces: [InterfaceStatus], outward: [Multicast]) -> Verdict? {
        guard !outward.isEmpty else {
            let reasons = interfaces.filter { !$0.isLoopback }.prefix(3).map {
                " \($0.name.escapedForDisplay): \($0.reasonSkipped ?? "")."
            }
            return (
                .noNetwork,
                "No interface leads to other devices, so only programs on this one can be found.\(reasons.joined())",
                "Join a Wi-Fi network or plug in a cable; if you have chosen interfaces, choose that one too. With no network at hand, switch Bluetooth on, or host a hotspot."
            )
        }
        let sending = outward.filter { $0.sendingProblem == nil }
        guard !sending.isEmpty else {
            return (
                .cannotSendMulticast, "This device cannot send multicast (\(outward[0].sendingProblem ?? "")).",
                "Let UDP port 5353 out through this device's firewall, and stop any program that holds that port for itself. \(workaround)"
            )
        }
        guard !sending.contains(where: { $0.hearsItself || $0.hearsOthers }) else { return nil }
        return (
            .incomingMulticastBlocked,
            "This device does not hear even its own multicast: its firewall most likely drops it, so others cannot find it.",
            "Let UDP port 5353 (mDNS) in through this device's firewall. \(workaround)"
        )
    }

    private static func misrouting(among remote: [Device], _ routing: Routing) -> Verdict? {
        // Whatever answers with another key or version has been reached.
        let unreached = remote.filter { device in
            !device.hangsUp && device.routes.allSatisfy { [.unreachable, .timedOut].contains($0.result.error?.code) }
        }
        let isAnyoneReached = unreached.count < remote.count
        // A paired device that is switched off proves nothing while others connect.
        let suspects = unreached.filter { $0.isDiscovered || !isAnyoneReached }
        for device in suspects {
            if let detour = routing.detour(to: device) {
                return verdict(on: detour, "\(device.label) does not connect. ")
            }
            guard let (host, interface) = routing.foreignSubnet(of: device) else { continue }
            let own = interface.subnets.filter { !$0.address.needsZone }.map { "\($0.address.text)/\($0.prefixLength)" }
            return (
                .differentSubnets,
                "\(device.label) is on the same link, but its address \(host.text) is outside this device's subnets on \(interface.name.escapedForDisplay) (\(own.joined(separator: ", "))), and no router carries packets between them.",
                "Give both an address in one subnet: look for a fixed address, or a second DHCP server. Or switch IPv6 on for both, whose link-local addresses need no set-up."
            )
        }
        guard !isAnyoneReached, !suspects.contains(where: \.isDiscovered) else { return nil }
        return routing.detourToNeighbours.map { verdict(on: $0, "No device is seen. ") }
    }

    private static func verdict(on detour: Routing.Detour, _ finding: String) -> Verdict {
        let fate = detour.taken.map { "leave by \($0.escapedForDisplay) instead" } ?? "are refused by a route"
        return (
            .routeCoversNetwork,
            "\(finding)Packets for the network on \(detour.network.escapedForDisplay) \(fate), as when a VPN's route covers the local network.",
            "Allow local network access in the VPN's settings, or disconnect it. \"ip route get ADDRESS\" shows the route that is taken."
        )
    }

    private static func finding(among remote: [Device], outward: [Multicast], ownID: PeerID) -> Verdict? {
        if let twin = remote.first(where: { $0.id == ownID && $0.isReachable }) {
            return (
                .copiedIdentity,
                "\(twin.label) is another machine with this device's identity: the home folder was copied. Others take the two for one device.",
                "Delete the file \"identity\" in Earshot's home folder on one of them, and pair that one again."
            )
        }
        if let blocked = remote.first(where: { $0.isDiscovered && !$0.isReachable }) {
            if blocked.hangsUp || blocked.routes.contains(where: { $0.result.error?.code == .wrongIdentity }) {
                return (
                    .wrongIdentity,
                    "\(blocked.label) is advertised, but the device at its address does not prove that key.",
                    "Try again in a moment, in case it has just restarted. If this stays, something is posing as it."
                )
            }
            if blocked.routes.contains(where: { $0.result.error?.code == .incompatible }) {
                return (
                    .incompatibleVersion,
                    "\(blocked.label) is seen and reached, but speaks no version of the protocol that this one does.",
                    "Update Earshot on both."
                )
            }
            return (
                .connectionsBlocked,
                "\(blocked.label) is seen, but none of its addresses connects. Its firewall most likely blocks the port, or the network keeps its clients apart.",
                "Start the connection from that device instead, or give it a fixed port and open that in its firewall. A VPN or a wrong subnet mask there has the same effect, so run this check on it too."
            )
        }
        if let hidden = remote.first(where: { $0.hangsUp && !$0.isReachable && $0.id == nil }) {
            return (
                .unknown,
                "\(hidden.label) takes the connection and hangs up before the handshake, as a hidden device does.",
                "Use its earshot:// link in place of the address, or make it visible."
            )
        }
        if remote.contains(where: \.isDiscovered) {
            return (
                .nothingWrong,
                "This device sees others and reaches them. Whether they can reach it, this check cannot tell from here.",
                "If a device is missing or cannot connect to this one, run this check on that device."
            )
        }
        guard let unseen = remote.first(where: \.isReachable), !outward.contains(where: \.hearsOthers) else {
            return nil
        }
        return (
            .networkDropsMulticast,
            "\(unseen.label) connects but is not seen, and no multicast came from any device. Unless it is hidden, the network drops multicast, as many guest and office networks do.",
            "Allow multicast or switch off client isolation on the router. \(workaround)"
        )
    }

    private static func silence(outward: [Multicast], service: String) -> Verdict {
        guard outward.contains(where: { $0.hearsOthers || !$0.responders.isEmpty }) else {
            return (
                .unknown,
                "No other device was heard, and this check cannot tell why: either none is running on this network, or the network drops multicast.",
                "Start Earshot on the other device, and try its earshot:// link from here. If that connects, multicast is blocked; if not, the two are on different networks."
            )
        }
        return (
            .nobodyAdvertises, "Multicast works, but no other device advertises the service \"\(service)\".",
            "Check that the other device is running, is not hidden, and uses the same service type."
        )
    }
}

extension Result {
    fileprivate var error: Failure? { if case .failure(let error) = self { error } else { nil } }
}

extension Diagnosis.Device {
    fileprivate var label: String {
        "\(name.isEmpty ? "A device" : name.escapedForDisplay)\(id.map { " (\($0.short))" } ?? "")"
    }
}

extension Diagnosis.Device {
    /// As a hidden node does for a dialler that means another ID.
    fileprivate var hangsUp: Bool { routes.contains { $0.result.error?.failure?.cause == .transport(.hungUp) } }
}
