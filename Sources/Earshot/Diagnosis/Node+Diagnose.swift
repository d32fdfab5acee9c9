import EarshotPlatform
import EarshotProtocol
import EarshotSystem

extension Node {
    /// Bounds the connections that a crowded or hostile network can make a diagnosis open.
    private static let devicesDiagnosed = 32
    private static let diagnosisProbeTime = Duration.seconds(2)

    /// This machine's network interfaces, and which of them the node uses.
    public var interfaces: Latest<[InterfaceStatus]> {
        Latest(engine: engine, signal: .node) { $0.listener.interfaces.map(InterfaceStatus.init) }
    }

    /// Listens to the network, then tries every address of each device that is seen, paired or given.
    ///
    /// It takes `duration` and up to four seconds more, or eight with Bluetooth, prompts nobody, and changes nothing.
    /// Cancelling closes the connections that it has opened.
    public func diagnose(
        service: String? = nil, alsoTrying others: [any Dialable] = [], listeningFor duration: Duration = .seconds(2)
    ) async throws -> Diagnosis {
        guard engine.update({ $0.lifetime.phase != .suspended }) else { throw EarshotError(Failure(.suspended)) }
        let browser = try browse(service: service)
        defer { browser.stop() }
        let survey = try await survey(for: duration)
        let (interfaces, paired) = engine.update { ($0.listener.interfaces, $0.trust.devices) }

        let nearby = browser.peers.current
        var subjects = nearby.map { Subject(destination: $0.destination, name: $0.peer.name, isDiscovered: true) }
        for other in others {
            subjects.append(Subject(destination: try await engine.resolve(other, within: duration).0))
        }
        for device in paired where !device.addresses.isEmpty && !nearby.contains(where: { $0.peer.id == device.id }) {
            subjects.append(Subject(destination: device.destination, name: device.name, shown: device.addresses))
        }
        let devices = await inParallel(Array(subjects.prefix(Self.devicesDiagnosed))) { await self.examine($0) }
        try Task.checkCancellation()

        let multicast = interfaces.filter { $0.status == .usable }.map { interface in
            let traffic = survey.traffic[interface.index] ?? Survey.Traffic()
            let outside = traffic.responders.filter { !interface.addresses.contains($0) }
            return Diagnosis.Multicast(
                interface: interface.name,
                sendingProblem: traffic.wasSent ? nil : traffic.problem ?? "nothing was sent",
                hearsItself: traffic.heardOwn, hearsOthers: traffic.heardOthers, responders: outside.map(\.text),
                hasLocalResponder: outside.count < traffic.responders.count)
        }
        return Diagnosis(
            interfaces: interfaces.map(InterfaceStatus.init), multicast: multicast,
            bluetooth: engine.update { $0.listener.bluetooth }, devices: devices, ownID: peer.id,
            service: browser.service, responderProblem: survey.responderProblem,
            routing: Routing(interfaces: interfaces, survey: survey, exit: engine.platform.interface(towards:)))
    }

    private struct Subject {
        let destination: Destination
        var name = ""
        var isDiscovered = false
        /// When set, other addresses are guesses, and are listed only if they answer.
        var shown: [Address]?
    }

    private func survey(for duration: Duration) async throws -> Survey {
        // Asking twice gets past one lost packet. A cancellation is thrown once the surveys have been ended.
        for _ in 0..<2 {
            try await engine.withDriver { driver in
                driver.pump()
                driver.network?.discovery.beginSurvey()
            }
            _ = try? await engine.perform { $0.core.pause(for: duration / 2) }
        }
        let survey = try await engine.withDriver { driver in
            _ = driver.network?.discovery.endSurvey()
            return driver.network?.discovery.endSurvey() ?? Survey()
        }
        try Task.checkCancellation()
        return survey
    }

    private func examine(_ subject: Subject) async -> Diagnosis.Device {
        let tries = await inParallel(subject.destination.target.addresses) { address in
            var one = subject.destination
            one.target.addresses = [address]
            one.needsResolving = false
            return await self.examine(Address(address), of: one)
        }
        let answered = tries.compactMap(\.peer).first
        let id = answered?.id ?? subject.destination.target.key.map(PeerID.init)
        let routes = tries.filter { $0.peer != nil || subject.shown?.contains($0.route.address) ?? true }.map(\.route)
        return Diagnosis.Device(
            id: id, name: subject.name.isEmpty ? answered?.name ?? "" : subject.name,
            isDiscovered: subject.isDiscovered,
            isPaired: id.map(isPaired) ?? false, isOnThisDevice: routes.allSatisfy { isOnThisDevice($0.address) },
            routes: routes)
    }

    private func examine(_ address: Address, of destination: Destination) async -> (
        route: Diagnosis.Device.Route, peer: Peer?
    ) {
        do {
            let time = address.path == .network ? Self.diagnosisProbeTime : Self.diagnosisProbeTime * 3
            let probe = try await probe(destination, timeout: time)
            defer { probe.close() }
            let roundTrip = try await probe.roundTrip(timeout: Self.diagnosisProbeTime)
            return (.init(address: address, result: .success(roundTrip)), probe.peer)
        } catch {
            return (.init(address: address, result: .failure(error as? EarshotError ?? .closed)), nil)
        }
    }
}

extension ListenerState {
    fileprivate var bluetooth: Diagnosis.Bluetooth? {
        switch radio {
        case .listening: .init(problem: nil)
        case .unavailable(let why): .init(problem: why)
        case nil: nil
        }
    }
}

private func inParallel<Input: Sendable, Output: Sendable>(
    _ inputs: [Input], _ work: @escaping @Sendable (Input) async -> Output
) async -> [Output] {
    await withTaskGroup { group in
        for (index, input) in inputs.enumerated() { group.addTask { (index, await work(input)) } }
        var results: [(Int, Output)] = []
        for await result in group { results.append(result) }
        return results.sorted { $0.0 < $1.0 }.map(\.1)
    }
}
