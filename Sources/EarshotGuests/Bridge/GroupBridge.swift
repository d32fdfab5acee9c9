import Earshot
import EarshotFoundation
@_spi(Guests) import EarshotGroups
import EarshotHTTP
import EarshotLocking

/// Gives a page the topics, maps and presence of the group. Its stand-in joins that when it first needs a topic or presence.
final class GroupBridge: Sendable {
    /// Tells the page what has changed since it was last told.
    private typealias Tell = @Sendable () -> Void

    private struct State {
        /// By the name of their job, each with how to bring the page up to date.
        var watches: [String: Tell] = [:]
        /// The topics that are subscribed to with every message kept.
        var keepingAll: Set<String> = []
        /// All that it has used. The group keeps something for each.
        var names: Set<String> = []
    }

    private let session: Session
    private let maps: GuestMaps
    private let feed: Feed
    private let jobs: Jobs
    private let state = Lock(State())

    init(session: Session, maps: GuestMaps, feed: Feed, jobs: Jobs) {
        (self.session, self.maps, self.feed, self.jobs) = (session, maps, feed, jobs)
    }

    private var group: Group { Group(withoutMaps: session) }

    // MARK: Topics

    func publish(_ command: PageCommand) throws {
        let missed = try topic(of: command).publish(Opaque(messageBytes: command.checkedPayload()))
        guard missed.isEmpty else {
            throw Problem(code: "busy", message: "Some subscribers are too far behind, and miss this.", peers: missed)
        }
    }

    func subscribe(_ command: PageCommand) throws {
        let topic = try topic(of: command)
        let wasKeepingAll = state.withLock { $0.keepingAll.contains(topic.name) }
        // A reloaded page goes on where the last one stopped.
        guard !wasKeepingAll || topic.keeping == .newest else { return }
        state.withLock {
            if topic.keeping == .all { $0.keepingAll.insert(topic.name) } else { $0.keepingAll.remove(topic.name) }
        }
        jobs.start("topic \(topic.name)") { [feed] in
            var messages = topic.subscribe().makeAsyncIterator()
            while true {
                try await feed.waitForRoom()
                do {
                    guard let (message, sender) = try await messages.next(isolation: nil) else { return }
                    guard message.bytes.count <= GuestLimits.messageToBrowser else {
                        throw EarshotError(.incomplete, "A message of over 1 MiB is left out.", peers: [sender])
                    }
                    feed.post(PageEvent(type: .topic, peer: sender, name: topic.name).with(body: message.bytes))
                } catch let gap as EarshotError where gap.code == .incomplete {
                    let words =
                        "Messages of \"\(topic.name)\" are missing: this page fell behind, or one was over 1 MiB."
                    feed.post(
                        PageEvent(type: .gap, problem: Problem(code: "incomplete", message: words, peers: gap.peers)))
                }
            }
        }
    }

    func unsubscribe(_ command: PageCommand) throws {
        let name = try name(of: command)
        state.withLock { _ = $0.keepingAll.remove(name) }
        jobs.start("topic \(name)") {}
    }

    private func topic(of command: PageCommand) throws -> Topic<Opaque> {
        group.topic(Opaque.self, named: try name(of: command), keeping: command.newest == true ? .newest : .all)
    }

    // MARK: Maps and presence

    func watchMap(_ command: PageCommand) throws {
        let map = try maps.map(named: name(of: command))
        watch(.map, named: map.name, changes: map) {
            map.values
        } change: { key, json in
            PageEvent.Change(key: key, json: json.map { String(decoding: $0, as: UTF8.self) })
        }
    }

    func watchPresence(_ command: PageCommand) throws {
        let name = try name(of: command)
        let presence = group.presence(Opaque.self, named: name)
        watch(.presence, named: name, changes: presence) {
            presence.values.mapValues(\.bytes)
        } change: { peer, json in
            PageEvent.Change(peer: peer, json: json.map { String(decoding: $0, as: UTF8.self) })
        }
    }

    func write(_ command: PageCommand, number: Int) throws {
        let name = try name(of: command)
        try maps.write(command.json, for: command.key ?? "", in: name, by: session.node.peer.id)
        finish(number, after: "map \(name)")
    }

    func setPresence(_ command: PageCommand, number: Int) throws {
        let name = try name(of: command)
        try group.presence(Opaque.self, named: name).set(command.payload.map(Opaque.init))
        finish(number, after: "presence \(name)")
    }

    /// So that the page reads its own write as soon as that is done.
    private func finish(_ command: Int, after watch: String) {
        state.withLock { $0.watches[watch] }?()
        feed.post(PageEvent(type: .result, number: command))
    }

    /// The page gets all of it first, and then what changes. A slow page skips to the newest.
    private func watch<Key: Hashable & Sendable, Value: Equatable & Sendable>(
        _ kind: PageEvent.Kind, named name: String, changes: some AsyncSequence & Sendable,
        read: @escaping @Sendable () -> [Key: Value], change: @escaping @Sendable (Key, Value?) -> PageEvent.Change
    ) {
        let told = Lock<[Key: Value]?>(nil)
        let tell: Tell = { [feed] in
            told.withLock { told in
                let (old, new) = (told, read())
                let keys = Set(new.keys).union(old?.keys.map(\.self) ?? []).filter { old?[$0] != new[$0] }
                told = new
                guard old == nil || !keys.isEmpty else { return }
                feed.post(
                    PageEvent(type: kind, name: name, changes: keys.map { change($0, new[$0]) }, isWhole: old == nil))
            }
        }
        state.withLock { $0.watches["\(kind) \(name)"] = tell }
        jobs.start("\(kind) \(name)") { [feed] in
            for try await _ in changes {
                try await feed.waitForRoom()
                tell()
            }
        }
    }

    private func name(of command: PageCommand) throws -> String {
        let name = try command.checkedName()
        try state.withLock { state in
            guard state.names.contains(name) || state.names.count < GuestLimits.names else {
                throw HTTPError(
                    "busy", "A guest may use \(GuestLimits.names) names of topics, maps and presence in one visit.")
            }
            state.names.insert(name)
        }
        return name
    }
}
