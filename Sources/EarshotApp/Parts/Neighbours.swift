import Earshot
import EarshotFoundation
import EarshotLocalSend

/// Who is around and what each is called, and whether they can see this device.
@MainActor
public final class Neighbours {
    /// Anyone can advertise any number of devices, and those that matter must stay in sight.
    private static let strangersListed = 100

    var nearby: [NearbyPeer] = []
    var localSendDevices: [LocalSendDevice] = []
    var visibilityChanged: (Bool) -> Void = { _ in }
    public private(set) var isVisible: Bool
    let node: Node
    private let chat: Session
    private let history: History
    private let updates: Updates
    private let switches: Switches
    private let startedAt = Date()
    private var isRunning = false
    private var takesPairing = false

    init(chat: Session, settings: Messenger.Settings, history: History, switches: Switches, updates: Updates) {
        (node, self.chat, self.history, self.updates) = (chat.node, chat, history, updates)
        self.switches = switches
        isVisible = settings.isVisible && !switches.isOn(.hidden)
        node.isHidden = !isVisible
    }

    func start() throws {
        isRunning = true
        try advertise()
    }

    func stop() {
        isRunning = false
        node.stopAdvertising()
    }

    public func setVisible(_ isOn: Bool) throws {
        isVisible = isOn
        node.isHidden = !isOn
        visibilityChanged(isOn)
        try advertise()
        try switches.set(.hidden, !isOn)
    }

    func advertisePairing(_ isOn: Bool) throws {
        takesPairing = isOn
        try advertise()
    }

    private func advertise() throws {
        defer { updates.changed() }
        guard isVisible, isRunning else { return node.stopAdvertising() }
        try node.advertise(
            info: Ability.info([.chat, .files, .text] + (takesPairing ? [.pair] : []), since: startedAt))
    }

    /// Whether another program on this machine advertises this identity, which hiding this one does not stop.
    var hasSibling: Bool { nearby.contains(where: isSibling) }

    private func isSibling(_ listener: NearbyPeer) -> Bool {
        listener.peer.id == node.peer.id && listener.addresses.contains(where: node.isOnThisDevice)
    }

    /// Anyone can advertise under any ID, so a name from a handshake, a pairing or the history counts first.
    var devices: [Device] {
        var names: [PeerID: String] = [:]
        for case (.device(let id), let heading) in history.headings { names[id] = heading.name }
        let strangers = nearby.filter { names[$0.peer.id] == nil && !isSibling($0) }.prefix(Self.strangersListed)
        for listener in strangers.reversed() { names[listener.peer.id] = listener.peer.name }
        for device in localSendDevices { names[device.id] = device.name }
        for device in node.pairedDevices.current {
            names[device.id] = device.name.isEmpty ? names[device.id] ?? device.id.short : device.name
        }
        for member in chat.members.current.reversed() { names[member.id] = member.name }
        return names.map { Device(id: $0.key, name: $0.value) }
    }

    func name(of conversation: ConversationID) -> String {
        let stored = history.headings[conversation]?.name
        guard case .device(let id) = conversation else {
            return conversation == .group ? "Everyone" : stored ?? "That guest"
        }
        let paired = node.pairedDevices.current.first { $0.id == id && !$0.name.isEmpty }
        return chat.members.current.first { $0.id == id }?.name ?? paired?.name ?? localSendDevices.first {
            $0.id == id
        }?.name ?? stored
            ?? nearby.first { $0.peer.id == id }?.peer.name ?? id.short
    }

    /// Where a device may take something: its oldest capable listener first.
    func listeners(of id: PeerID, taking ability: Ability) throws -> [any Dialable] {
        let seen = nearby.filter { $0.peer.id == id }
        let capable = seen.filter { $0.abilities.contains(ability) }
            .sorted { Ability.startTime(of: $0) < Ability.startTime(of: $1) }
        let all: [any Dialable] = capable + node.pairedDevices.current.filter { $0.id == id && !$0.addresses.isEmpty }
        guard !all.isEmpty else {
            let why = seen.isEmpty ? "is not nearby" : "does not take this. Run \"earshot \(ability.command)\" there"
            throw AppError("notFound", "\(name(of: .device(id)).escapedForDisplay) \(why).")
        }
        return all
    }
}
