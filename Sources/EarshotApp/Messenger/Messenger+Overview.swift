import Earshot
import FoundationEssentials

extension Messenger {
    /// Anyone can advertise any number of devices, and those that matter must stay in sight.
    private static let strangersListed = 100

    public var overview: Overview {
        let me = node.peer
        return Overview(
            me: .init(id: me.id, shortID: me.id.short, name: me.name), isVisible: isVisible,
            keepsHistory: history.isKeeping, canKeepHistory: history.canKeep, folder: settings.folder,
            conversations: conversations, prompts: openPrompts.map(\.prompt), pairing: pairing?.progress)
    }

    /// Interrupted ones too.
    public var members: [Peer] { (try? chat.members.current) ?? [] }

    /// Those of the group that this device has agreed to and cannot connect with.
    var unreachableMembers: [Peer] {
        ((try? chat.states.current) ?? [:]).filter { $0.value == .unreachable }.keys.sorted { $0.id < $1.id }
    }

    var isGroup: Bool { !members.isEmpty && Set((members + unreachableMembers).map(\.id)).count > 1 }

    /// Those that are here first, and then by their last words.
    private var conversations: [Conversation] {
        let all = (deviceConversations + guestConversations + [groupConversation].compactMap(\.self)).map {
            var conversation = $0
            let heading = history.headings[$0.id]
            conversation.unread = heading?.unread ?? 0
            conversation.lastText = heading?.last?.preview
            conversation.lastTime = heading?.last?.time
            return conversation
        }
        let rank = { (conversation: Conversation) in
            (
                conversation.state == .away ? 2 : conversation.kind == .group ? 0 : 1,
                conversation.state == .away ? -(conversation.lastTime?.timeIntervalSince1970 ?? 0) : 0,
                conversation.name.lowercased(), conversation.id.description
            )
        }
        return all.sorted { rank($0) < rank($1) }
    }

    /// Anyone can advertise under any ID, so a name from a handshake, a pairing or the history counts first.
    private var devices: [PairedDevice] {
        var names: [PeerID: String] = [:]
        for case (.device(let id), let heading) in history.headings { names[id] = heading.name }
        let strangers = nearby.filter { names[$0.peer.id] == nil }.prefix(Self.strangersListed)
        for listener in strangers.reversed() { names[listener.peer.id] = listener.peer.name }
        for device in node.pairedDevices.current {
            names[device.id] = device.name.isEmpty ? names[device.id] ?? device.id.short : device.name
        }
        for member in members.reversed() { names[member.id] = member.name }
        return names.map { PairedDevice(id: $0.key, name: $0.value) }
    }

    private var deviceConversations: [Conversation] {
        let devices = devices
        let lookalikes = Dictionary(grouping: devices, by: \.id.short)
        let listeners = Dictionary(grouping: nearby, by: \.peer.id)
        let states = Dictionary(grouping: (try? chat.states.current) ?? [:], by: \.key.id)
        let paths = Dictionary(grouping: (try? chat.paths.current) ?? [:], by: \.key.id)
        return devices.map { device in
            let ways = paths[device.id]?.map(\.value) ?? listeners[device.id]?.flatMap(\.addresses).map(\.path)
            let labels = Labels(node: node, company: lookalikes[device.id.short] ?? [])
            let abilities = listeners[device.id]?.flatMap(\.abilities)
            let state = state(of: device.id, states[device.id]?.map(\.value) ?? [], isSeen: abilities != nil)
            let isPaired = node.isPaired(device.id)
            // Where multicast is blocked, a paired device may still be where it was last.
            let takes = { (ability: Ability) in state.isMember || (abilities?.contains(ability) ?? isPaired) }
            return Conversation(
                id: .device(device.id), kind: .device, name: device.name, state: state, shortID: labels.id(of: device),
                isPaired: isPaired, warning: labels.warning(about: device),
                path: Self.best(of: ways ?? [])?.rawValue, takesChat: takes(.chat),
                takesFiles: takes(.files))
        }
    }

    /// A link prefers the network.
    static func best(of paths: [LinkPath]) -> LinkPath? { paths.contains(.network) ? .network : paths.first }

    private func state(of device: PeerID, _ states: [PeerState], isSeen: Bool) -> Conversation.State {
        if states.contains(.connected) { return .connected }
        if states.contains(.interrupted) { return .reconnecting }
        if states.contains(.connecting) || invitations[device] != nil { return .inviting }
        return isSeen ? .nearby : .away
    }

    private var groupConversation: Conversation? {
        guard isGroup || history.headings[.group] != nil else { return nil }
        return Conversation(
            id: .group, kind: .group, name: name(of: .group), state: isGroup ? .connected : .away, takesChat: isGroup,
            takesFiles: isGroup, members: isGroup ? members.map(\.name) : [])
    }

    private var guestConversations: [Conversation] {
        Set(Array(guests.keys) + history.headings.keys).compactMap { id in
            guard case .guest = id else { return nil }
            let state: Conversation.State =
                guests[id]?.peer.map { guestSession?.state(of: $0) == .connected ? .connected : .reconnecting } ?? .away
            return Conversation(
                id: id, kind: .guest, name: name(of: id), state: state, isRemembered: guests[id] != nil,
                takesChat: state.isMember,
                takesFiles: state.isMember)
        }
    }

    func name(of conversation: ConversationID) -> String {
        let present: String? =
            switch conversation {
            case .group: "Everyone"
            case .guest: guests[conversation]?.name
            case .device(let id):
                members.first { $0.id == id }?.name ?? node.pairedDevices.current.first { $0.id == id }?.name
                    ?? history.headings[conversation]?.name ?? nearby.first { $0.peer.id == id }?.peer.name
            }
        return present ?? history.headings[conversation]?.name ?? "That device"
    }
}
