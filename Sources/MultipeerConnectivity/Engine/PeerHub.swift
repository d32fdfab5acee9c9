internal import Earshot
internal import EarshotLocking

private let confinement = Lock<String?>(nil)

/// Keeps later nodes on loopback and their key in this folder. Tests cannot safely set the environment instead, since
/// other threads read it.
package func confinePeersToLoopback(keepingKeyIn folder: String) { confinement.withLock { $0 = folder } }

/// The one node of a local `MCPeerID`, shared by its sessions, advertisers and browsers for as long as any is left.
final class PeerHub: Sendable {
    /// Invitations of custom discovery come under the node's own service type.
    private static let directService = "earshot-direct"
    private static let hubs = Lock<[PeerLabel: Weak<PeerHub>]>([:])

    let label: PeerLabel
    let node: Result<Node, any Error>
    private let advertisers = Lock<[String: UUID]>([:])
    private let lastPresented = Lock<[String: Invitation.ID]>([:])
    private let departures = Lock<[UUID: (from: Set<PeerLabel>, task: Task<Void, Never>)]>([:])
    private let directInvitations = Lock<Invitations?>(nil)

    static var nodes: [Node] { hubs.withLock { Array($0.values) }.compactMap { try? $0.value?.node.get() } }

    static func hub(for label: PeerLabel) -> PeerHub {
        AppLifecycle.begin()
        DefaultsKeeper.saveIfNeeded()
        return hubs.withLock { hubs in
            if let hub = hubs[label]?.value { return hub }
            let hub = PeerHub(label: label)
            hubs = hubs.filter { $0.value.value != nil }
            hubs[label] = Weak(hub)
            return hub
        }
    }

    /// Apple's initializers are not async, so this waits the few milliseconds. The start runs on a queue of its own,
    /// and so cannot be stuck behind callers that have blocked Swift's pool.
    private init(label: PeerLabel) {
        self.label = label
        var options =
            confinement.withLock(\.self).map { Node.Options(home: .folder($0), interfaces: ["lo"]) }
            ?? Node.Options(home: Self.home)
        options.label = label.number
        let (result, done) = (
            Lock<Result<Node, any Error>>(.failure(CancellationError())), DispatchSemaphore(value: 0)
        )
        Task.detached(executorPreference: QueueExecutor(DispatchQueue(label: "earshot.multipeer.start"))) { [options] in
            do {
                let node = try await Node.start(service: Self.directService, name: label.name, options: options)
                result.withLock { $0 = .success(node) }
            } catch {
                result.withLock { $0 = .failure(error) }
            }
            done.signal()
        }
        done.wait()
        node = result.withLock(\.self)
    }

    deinit {
        guard let node = try? node.get() else { return }
        Task.detached { await node.shutdown() }
    }

    /// One key for each program and user, so that it can be pinned. Where nothing can be stored, it lasts one run.
    private static var home: Home {
        let folder = "\(Home.userFolder)/multipeer/\(ProcessInfo.processInfo.processName)"
        try? FileManager.default.createDirectory(
            atPath: folder, withIntermediateDirectories: true, attributes: [.posixPermissions: 0o700])
        guard
            FileManager.default.isWritableFile(atPath: folder)
                || FileManager.default.fileExists(atPath: "\(folder)/identity")
        else {
            warnOnce(
                "\(folder.escapedForDisplay) cannot be written, so this peer's certificate changes at each launch.")
            return .ephemeral
        }
        return .folder(folder)
    }

    /// Gives what withdraws it. An advertiser that has been replaced does not take its successor down with it.
    func advertise(service: String, info: [String: String]) throws -> () -> Void {
        let (node, token) = (try node.get(), UUID())
        try advertisers.withLock { advertisers in
            try node.advertise(service: service, info: info)
            advertisers[service.lowercased()] = token
        }
        return { [advertisers] in
            advertisers.withLock { if $0[service.lowercased()] == token { node.stopAdvertising(service: service) } }
        }
    }

    /// False for one that an earlier advertiser has passed to the app.
    func isNew(_ invitation: Invitation) -> Bool {
        lastPresented.withLock { last in
            if let newest = last[invitation.service], invitation.id <= newest { return false }
            last[invitation.service] = invitation.id
            return true
        }
    }

    /// Sessions that are leaving that peer. Until they have left, it would take a new invitation for a second one.
    func departures(from label: PeerLabel) -> [Task<Void, Never>] {
        departures.withLock { $0.values.filter { $0.from.contains(label) }.map(\.task) }
    }

    func depart(from labels: Set<PeerLabel>, _ work: @escaping @Sendable () async -> Void) {
        Departures.begin()
        departures.withLock { departures in
            let id = UUID()
            let task = Task.detached {
                await work()
                self.departures.withLock { $0.removeValue(forKey: id) }
                Departures.end()
            }
            departures[id] = (labels, task)
        }
    }

    /// From now on such invitations wait, unanswered, for this side's own `connectPeer`.
    func expectDirectInvitations() throws {
        try directInvitations.withLock { $0 = try $0 ?? node.get().invitations() }
    }
}
