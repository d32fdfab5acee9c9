import Earshot
import EarshotTesting
import Foundation

@testable import EarshotApp

/// Goes when it is released.
struct ScratchFolder: ~Copyable {
    let path = NSTemporaryDirectory() + "earshot-app-\(UUID())"

    init() throws { try FileManager.default.createDirectory(atPath: path, withIntermediateDirectories: true) }

    deinit { try? FileManager.default.removeItem(atPath: path) }
}

/// One device's app in a simulation, which can be stopped and started again with the same home folder.
@MainActor
final class App {
    let name: String
    let host: SimulatedHost
    private(set) var messenger: Messenger!
    /// All that its faces were told, in all its runs.
    private(set) var updates: [Update] = []
    private let scratch: ScratchFolder

    var home: String { scratch.path }
    var inbox: String { scratch.path + "/inbox" }
    var id: PeerID { messenger.node.peer.id }

    init(_ name: String, in simulation: Simulation, isService: Bool = true) async throws {
        scratch = try ScratchFolder()
        (self.name, host) = (name, simulation.makeHost())
        try await start(isService: isService)
    }

    func start(isService: Bool = true) async throws {
        var settings = Messenger.Settings(consent: Consent(acceptance: .ask, groupKey: nil), home: home, folder: inbox)
        settings.isService = isService
        let options = Node.Options(home: .folder(home))
        let node = try await host.run { try await Node.start(service: "earshot-test", name: name, options: options) }
        messenger = try Messenger(node: node, settings: settings)
        messenger.updates.observe { [weak self] in self?.updates.append($0) }
        try await messenger.start()
    }

    func stop() async {
        await messenger.stop()
        await messenger.node.shutdown()
    }

    func pair(with other: App) async throws {
        try await messenger.node.trust(PairedDevice(id: other.id, name: other.name))
        try await other.messenger.node.trust(PairedDevice(id: id, name: name))
    }

    func wait(until condition: (Messenger) -> Bool) async { await messenger.updates.wait { condition(messenger) } }

    func waitToSee(_ other: App) async {
        await wait { $0.overview.conversations.contains { $0.id == .device(other.id) && $0.state != .away } }
    }

    func entries(with other: App) throws -> [Entry] {
        try messenger.timeline.entries(in: .device(other.id), withNotes: false).entries
    }

    func write(_ text: String, named name: String) throws -> String {
        try text.write(toFile: "\(scratch.path)/\(name)", atomically: false, encoding: .utf8)
        return "\(scratch.path)/\(name)"
    }
}

func simulating(seed: UInt64 = 1, _ body: @escaping @MainActor @Sendable (Simulation) async throws -> Void) async throws
{
    try await withSimulation(seed: seed, timeLimit: .seconds(20_000)) { try await body($0) }
}
