import EarshotProtocol

/// The tasks in which a node runs the app's code: its closures, and its trust store. None of them runs on the loop, so
/// an app that blocks cannot stop the heartbeats.
struct AppTasks {
    private let engine: Engine
    private var asking: [QuestionID: Task<Void, Never>] = [:]
    private var followingTrust: Task<Void, Never>?

    init(engine: Engine) { self.engine = engine }

    func cancelAll() {
        for id in asking.keys.sorted(by: { $0.serial < $1.serial }) { asking[id]?.cancel() }
        followingTrust?.cancel()
    }

    /// Starts the app's closure for each new question, and cancels it for each that needs no answer any more.
    mutating func askNewQuestions() {
        let pending: [(question: Question, decide: Deciders.Decision)] = engine.update { state in
            state.core.pendingQuestions.compactMap { question in
                let deciders = question.session.flatMap { state.deciders[$0] }
                return (question.kind == .lastCheck ? deciders?.lastCheck : deciders?.admit).map { (question, $0) }
            }
        }
        let open = Set(pending.map(\.question.id))
        for id in asking.keys.filter({ !open.contains($0) }).sorted(by: { $0.serial < $1.serial }) {
            asking.removeValue(forKey: id)?.cancel()
        }
        for (question, decide) in pending where asking[question.id] == nil {
            asking[question.id] = engine.spawn { [engine] in
                let isWelcome = await decide(question)
                engine.update { state in
                    let core = state.core
                    if isWelcome {
                        core.forget(core.accept(question.id, into: nil))
                    } else {
                        core.decline(question.id, text: "")
                    }
                }
            }
        }
    }

    mutating func follow(_ trustChanges: AsyncStream<Void>) {
        followingTrust = engine.spawn { [engine] in
            // A store that has become unreadable leaves the last good list in force.
            for await _ in trustChanges { try? await engine.reloadTrust() }
        }
    }

    /// Keeps the addresses at which paired devices have just proved themselves. They are only hints, so a store that
    /// cannot be written costs nothing but them.
    func rememberContacts() {
        let news = engine.update { state in
            state.core.takeContacts().filter { contact in
                state.pairedDevices.contains { $0.id.key == contact.key && $0.seen(as: contact) != $0 }
            }
        }
        guard !news.isEmpty else { return }
        engine.spawn { [engine] in
            try? await engine.trustStore.update { devices in
                devices = devices.map { device in news.first { $0.key == device.id.key }.map(device.seen) ?? device }
            }
        }
    }
}

extension Engine {
    func reloadTrust() async throws {
        let reading = update { state in
            state.trustReadings.begun += 1
            return state.trustReadings.begun
        }
        let devices = try await trustStore.devices()
        update { state in
            // An older reading that ends later must not bring back a device that has been forgotten.
            guard reading > state.trustReadings.applied else { return }
            state.trustReadings.applied = reading
            state.pairedDevices = devices
            state.core.setTrusted(devices.map { Contact(key: $0.id.key, name: $0.name, addresses: $0.likelyAddresses) })
            state.raise(.node)
        }
    }
}
