/// Carries a channel on over a new connection. Its stage is `resuming`, which `linked` or `closing` follows.
///
/// Both sides say `resume`. Then the chooser numbers the connection and both say `attach`. A higher number always wins,
/// so redials that cross end on the same connection.
final class Resumption {
    private let context: Context
    private let connections: Connections
    private let dialler: Dialler
    private let table: ChannelTable
    private let redialler: Redialler
    private let emit: (Channel, ChannelEvent) -> Void

    init(
        _ context: Context, connections: Connections, dialler: Dialler, table: ChannelTable, redialler: Redialler,
        emit: @escaping (Channel, ChannelEvent) -> Void
    ) {
        self.context = context
        self.connections = connections
        self.dialler = dialler
        self.table = table
        self.redialler = redialler
        self.emit = emit
    }

    func handle(_ event: Dialler.Event, of dial: Dial) {
        let candidates = dial.target.key.map(table.channels) ?? []
        guard let channel = candidates.first(where: { $0.route.dials.contains { $0 === dial } }) else { return }
        switch event {
        case .answered(let connection, _):
            table.beginResuming(channel, on: connection)
            connection.send(.resume(link: channel.id, received: channel.receivedPosition))
        case .portClosed(let address): redialler.foundPortClosed(at: address, of: channel)
        case .failed: channel.route.dials.removeAll { $0 === dial }
        }
    }

    /// A `resume` on a connection that belongs to no channel yet.
    func receiveResume(of link: LinkID, received: UInt64, from peer: NodeID, on connection: Connection)
        throws(Violation)
    {
        guard let channel = table[link], channel.peer.id == peer else {
            guard let goodbye = table.goodbye(of: link, for: peer) else {
                return connections.refuse(connection, .unknownLink)
            }
            return connections.close(connection, after: goodbye)
        }
        if let detour = connection.address.detour, detour.session != (channel.parent ?? channel).relayRole?.session {
            return connections.refuse(connection, .notListening)
        }
        table.beginResuming(channel, on: connection)
        if !connection.isOutgoing { connection.send(.resume(link: link, received: channel.receivedPosition)) }
        try receive(.resume(link: link, received: received), for: channel, on: connection)
    }

    func receive(_ frame: Frame, for channel: Channel, on connection: Connection) throws(Violation) {
        let (route, weNumber) = (channel.route, context.isChooser(with: channel.peer.id))
        switch frame {
        case .resume(channel.id, let received):
            try channel.peerResumes(at: received)
            if weNumber { attach(connection, to: channel, number: route.connectionNumber + 1) }
        case .attach(let number, let position) where !weNumber:
            guard number > route.connectionNumber else { return connections.drop(connection, Failure(.cancelled)) }
            try channel.peerReplays(from: position)
            attach(connection, to: channel, number: number)
        // A new bulk channel's first connection may outrun the frame that makes it.
        case .refuse(.unknownLink, _) where channel.parent == nil || route.connectionNumber > 0:
            table.end(channel, .lost, isOurDoing: false)
        case .refuse(let reason, let text):
            connections.drop(connection, Failure(.peer(reason), text: text))
        default:
            throw Violation("a frame out of turn while resuming")
        }
    }

    private func attach(_ connection: Connection, to channel: Channel, number: UInt64) {
        let (route, before) = (channel.route, channel.listener)
        table.attach(connection, to: channel)
        (route.connectionNumber, route.isReplayKnown) = (number, !context.isChooser(with: channel.peer.id))
        connection.send(.attach(number: number, position: channel.rewind()))
        channel.acknowledgeNow()
        if let index = route.dials.firstIndex(where: { $0.winner === connection }) {
            dialler.finish(route.dials.remove(at: index))
        }
        redialler.considerMoving(channel)
        channel.flush()
        context.log(
            .debug, channel.parent == nil ? "link has a new connection" : "file link has a new connection",
            [
                "peer": channel.peer, "connection": connection.id, "address": connection.address,
                "bytesToResend": channel.unwrittenBytes,
            ])
        guard channel.parent == nil else { return }
        channel.meter.reconnections += 1
        if route.detour == nil, let listener = connection.greeting?.listener { route.listener = listener }
        if channel.listener != before { emit(channel, .moved) }
        emit(channel, .attached)
    }
}
