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

    /// Says whether the app takes streams of a kind. Of requests and named streams, it takes only these `names`;
    /// nil is any.
    func setHandles(_ kind: StreamKind, _ handles: Bool, names: Set<String>?, in id: SessionID) {
        guard let session = table[id] else { return }
        if kind == .request || kind == .named { session.streamNames[kind] = names }
        let isTaken = { (stream: IncomingStream) in handles && session.streamNames[kind]?.contains(stream.name) != false
        }
        let waiting = session.waitingStreams[kind] ?? []
        session.waitingStreams[kind] = handles ? waiting.filter(isTaken) : nil
        for stream in waiting where !isTaken(stream) { channels.streams.close(stream.handle, .notListening) }
    }

    func hasWaiting(_ kind: StreamKind, in id: SessionID) -> Bool { table[id]?.waitingStreams[kind]?.isEmpty == false }

    func next(_ kind: StreamKind, named name: String? = nil, in id: SessionID) -> IncomingStream? {
        guard let index = table[id]?.waitingStreams[kind]?.firstIndex(where: { name ?? $0.name == $0.name }),
            let stream = table[id]?.waitingStreams[kind]?.remove(at: index)
        else { return nil }
        channels.streams.openWindow(of: stream.handle)
        return stream
    }

    func receive(_ opening: Streams.Opening, in session: Session) {
        guard let kind = opening.kind, let waiting = session.waitingStreams[kind],
            session.streamNames[kind]?.contains(opening.name) != false
        else { return channels.streams.refuse(opening, .notListening) }
        guard
            kind == .request
                || waiting.count(where: { kind != .named || $0.name == opening.name }) < Limits.waitingStreams,
            let stream = channels.streams.accept(opening, as: kind)
        else { return channels.streams.refuse(opening, .busy) }
        session.waitingStreams[kind]?.append(stream)
        context.signal(kind == .request ? .requests : .arrivals(session.id))
    }
}
