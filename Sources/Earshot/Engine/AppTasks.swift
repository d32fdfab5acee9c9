import EarshotProtocol

/// The tasks in which a node runs the app's code: its closures, and its trust store. None of them runs on the loop, so
/// an app that blocks cannot stop the heartbeats.
struct AppTasks {
    private let engine: Engine
    private var asking: [DecisionID: Task<Void, Never>] = [:]
    private var lasting: [Task<Void, Never>] = []

    init(engine: Engine) { self.engine = engine }

    func cancelAll() {
        for id in asking.keys.sorted(by: { $0.serial < $1.serial }) { asking[id]?.cancel() }
        for task in lasting { task.cancel() }
    }

    /// Starts the app's closure for each new decision, and cancels it for each that is needed no more.
    mutating func askApp() {
        let pending = engine.update { $0.handlers.decisionsToMake }
        let open = Set(pending.map(\.decision.id))
        for id in asking.keys.filter({ !open.contains($0) }).sorted(by: { $0.serial < $1.serial }) {
            asking.removeValue(forKey: id)?.cancel()
        }
        for (decision, decide) in pending where asking[decision.id] == nil {
            asking[decision.id] = engine.spawn { [engine] in
                let isWelcome = await decide(decision)
                engine.update { state in
                    let core = state.core
                    if isWelcome {
                        core.forget(core.accept(decision.id, into: nil))
                    } else {
                        core.decline(decision.id, text: "")
                    }
                }
            }
        }
    }

    func serveRequests() {
        for (request, serve) in engine.update({ $0.handlers.takeRequests() }) {
            engine.spawn { [engine] in
                await serve?(request)
                engine.update { $0.handlers.requestEnded(request) }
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
                let news = state.trust.takeNews()
                return news.isEmpty ? nil : news
            }
            try? await trustStore.update { devices in
                devices = devices.map { device in news.first { $0.key == device.id.key }.map(device.seen) ?? device }
            }
            try await perform { $0.core.pause(for: .seconds(1)) }
        }
    }

    func reloadTrust() async throws {
        let reading = update { $0.trust.beginReading() }
        let devices = try await trustStore.devices()
        update { $0.trust.apply(devices, of: reading) }
    }
}
