import Earshot
import EarshotFoundation

/// Works out the overview's conversations from what the parts know.
@MainActor
struct ConversationList {
    let chat: ChatSession
    let neighbours: Neighbours
    let guests: GuestDesk
    let history: History
    let outbox: Outbox
    let allowsPlainHTTP: Bool

    /// Those that are here first, and then by their last words.
    var all: [Conversation] {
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
        return zip(all, all.map(rank)).sorted { $0.1 < $1.1 }.map(\.0)
    }

    private var deviceConversations: [Conversation] {
        let (devices, node) = (neighbours.devices, neighbours.node)
        let lookalikes = Dictionary(grouping: devices, by: \.id.short)
        let listeners = Dictionary(grouping: neighbours.nearby, by: \.peer.id)
        let states = Dictionary(grouping: chat.session.states.current, by: \.key.id)
        let paths = Dictionary(grouping: chat.session.paths.current, by: \.key.id)
        return devices.map { device in
            let ways = paths[device.id]?.map(\.value) ?? listeners[device.id]?.flatMap(\.addresses).map(\.path)
            let labels = Labels(node: node, company: lookalikes[device.id.short] ?? [])
            if let other = neighbours.localSendDevices.first(where: { $0.id == device.id }) {
                let isOpen = other.isEncrypted || allowsPlainHTTP
                return Conversation(
                    id: .device(device.id), kind: .device, name: device.name, state: .nearby,
                    shortID: labels.id(of: device),
                    isPaired: node.isPaired(device.id), warning: labels.warning(about: device),
                    path: LinkPath.network.rawValue,
                    protocol: "localsend", isEncrypted: other.isEncrypted, takesFiles: isOpen, takesText: isOpen,
                    isWaitedFor: outbox.waits(for: device.id))
            }
            let abilities = listeners[device.id]?.flatMap(\.abilities)
            let state = state(of: device.id, states[device.id]?.map(\.value) ?? [], isSeen: abilities != nil)
            let isPaired = node.isPaired(device.id)
            // Where multicast is blocked, a paired device may still be where it was last.
            let takes = { (ability: Ability) in state.isMember || (abilities?.contains(ability) ?? isPaired) }
            return Conversation(
                id: .device(device.id), kind: .device, name: device.name, state: state, shortID: labels.id(of: device),
                isPaired: isPaired, warning: labels.warning(about: device),
                path: Self.best(of: ways ?? [])?.rawValue, takesChat: takes(.chat),
                takesFiles: takes(.files), takesText: isPaired && takes(.text),
                isWaitedFor: outbox.waits(for: device.id))
        }
    }

    /// A link prefers the network.
    nonisolated static func best(of paths: [LinkPath]) -> LinkPath? {
        paths.contains(.network) ? .network : paths.first
    }

    private func state(of device: PeerID, _ states: [PeerState], isSeen: Bool) -> Conversation.State {
        if states.contains(.connected) { return .connected }
        if states.contains(.interrupted) { return .reconnecting }
        if states.contains(.connecting) || chat.isInviting(device) { return .inviting }
        return isSeen ? .nearby : .away
    }

    private var groupConversation: Conversation? {
        let isGroup = chat.isGroup
        guard isGroup || history.headings[.group] != nil else { return nil }
        return Conversation(
            id: .group, kind: .group, name: neighbours.name(of: .group), state: isGroup ? .connected : .away,
            takesChat: isGroup,
            takesFiles: isGroup, members: isGroup ? chat.members.map(\.name) : [])
    }

    private var guestConversations: [Conversation] {
        Set(Array(guests.guests.keys) + history.headings.keys).compactMap { id in
            guard case .guest = id else { return nil }
            let guest = guests.guests[id]
            let state: Conversation.State =
                guest?.peer.map { guests.session?.state(of: $0) == .connected ? .connected : .reconnecting } ?? .away
            return Conversation(
                id: id, kind: .guest, name: guest?.device.name ?? neighbours.name(of: id), state: state,
                isRemembered: guest != nil,
                takesChat: state.isMember,
                takesFiles: state.isMember)
        }
    }
}
