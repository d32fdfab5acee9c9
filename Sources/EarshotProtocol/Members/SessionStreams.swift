/// Opens streams to a session's members, and keeps those that they open until the app takes them.
final class SessionStreams {
    private let context: Context
    private let table: SessionTable
    private let channels: Channels

    init(_ context: Context, table: SessionTable, channels: Channels) {
        self.context = context
        self.table = table
        self.channels = channels
    }

    /// Nil while too many are open with that peer.
    func open(
        _ kind: StreamKind, named name: String, header: [UInt8], to peer: NamedNode, in id: SessionID, nested: Bool
    )
        throws(Failure) -> StreamHandle?
    {
        guard let session = table.open(id) else { throw Failure(.closed) }
        guard let member = session.member(peer.id) else { throw Failure(.notMember, peer: peer) }
        let channel = kind.isBulk ? channels.bulkChannel(of: member.channel) : member.channel
        return channels.streams.open(kind, named: name, header: header, on: channel, nested: nested)
    }

    /// Says whether the app takes streams of a kind. For requests, `names` are their kinds.
    func setHandles(_ kind: StreamKind, _ handles: Bool, names: Set<String>, in id: SessionID) {
        guard let session = table[id] else { return }
        if kind == .request { session.requestKinds = names }
        if handles {
            session.waitingStreams[kind] = session.waitingStreams[kind] ?? []
            return
        }
        for stream in session.waitingStreams.removeValue(forKey: kind) ?? [] {
            channels.streams.close(stream.handle, .notListening)
        }
    }

    func hasWaiting(_ kind: StreamKind, in id: SessionID) -> Bool { table[id]?.waitingStreams[kind]?.isEmpty == false }

    func next(_ kind: StreamKind, in id: SessionID) -> IncomingStream? {
        guard hasWaiting(kind, in: id), let stream = table[id]?.waitingStreams[kind]?.removeFirst() else { return nil }
        channels.streams.openWindow(of: stream.handle)
        return stream
    }

    func receive(_ opening: Streams.Opening, in session: Session) {
        guard let kind = opening.kind, let waiting = session.waitingStreams[kind]?.count,
            kind != .request || session.requestKinds.contains(opening.name)
        else { return channels.streams.refuse(opening, .notListening) }
        guard kind == .request || waiting < Limits.waitingStreams,
            let stream = channels.streams.accept(opening, as: kind)
        else { return channels.streams.refuse(opening, .busy) }
        session.waitingStreams[kind]?.append(stream)
        context.signal(kind == .request ? .requests : .arrivals(session.id))
    }
}
