import EarshotProtocol

/// The tasks in which a node runs the app's code: its closures, and its trust store. None of them runs on the loop, so
/// an app that blocks cannot stop the heartbeats.
struct AppTasks {
    private let engine: Engine
    private var asking: [QuestionID: Task<Void, Never>] = [:]
    private var lasting: [Task<Void, Never>] = []

    init(engine: Engine) { self.engine = engine }

    func cancelAll() {
        for id in asking.keys.sorted(by: { $0.serial < $1.serial }) { asking[id]?.cancel() }
        for task in lasting { task.cancel() }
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

    func serveRequests() {
        let requests = engine.update { state in
            let requests = state.core.openSessions.flatMap { session in
                AnyIterator { [core = state.core] in core.nextStream(.request, in: session) }
                    .map { [handlers = state.deciders[session]?.requests] in (incoming: $0, serve: handlers?[$0.name]) }
            }
            state.runningHandlers += requests.count
            return requests
        }
        for (incoming, serve) in requests {
            engine.spawn { [engine] in
                await serve?(incoming)
                engine.update { state in
                    state.core.closeStream(incoming.handle, .notListening)
                    state.runningHandlers -= 1
                    if state.runningHandlers == 0 { state.raise(.handlersEnded) }
                }
            }
        }
    }

    mutating func follow(_ trustChanges: AsyncStream<Void>) {
        let following = engine.spawn { [engine] in
            // A store that has become unreadable leaves the last good list in force.
            for await _ in trustChanges { try? await engine.reloadTrust() }
        }
        lasting = [following, engine.spawn { [engine] in try? await engine.rememberContacts() }]
    }
}

extension Engine {
    /// Keeps the addresses at which paired devices prove themselves. They are only hints, so a store that cannot be
    /// written costs nothing but them. The pause keeps a device whose addresses flicker from wearing the disk.
    fileprivate func rememberContacts() async throws {
        while true {
            let news: [Contact] = try await wait(for: .core(.contacts)) { state in
                let news = state.core.takeContacts().filter { contact in
                    state.pairedDevices.contains { $0.id.key == contact.key && $0.seen(as: contact) != $0 }
                }
                return news.isEmpty ? nil : news
            }
            try? await trustStore.update { devices in
                devices = devices.map { device in news.first { $0.key == device.id.key }.map(device.seen) ?? device }
            }
            try await perform { $0.core.pause(for: .seconds(1)) }
        }
    }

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
