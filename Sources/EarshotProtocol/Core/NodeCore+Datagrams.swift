// Unreliable messages: by UDP while that is known to get through, and otherwise over the connection.
extension NodeCore {
    /// Never waits and never queues: what cannot go now is dropped.
    /// - Returns: The recipients that are not members.
    package func sendDatagram(_ payload: Payload, in id: SessionID, to recipients: [NamedNode]) -> [Failure] {
        guard let session = sessions[id], session.isOpen else { return [Failure(.closed)] }
        let frame = Frame.datagram(payload.format, payload.bytes[...])
        var content: [UInt8] = []
        frame.encode(into: &content)
        var missed: [Failure] = []
        for recipient in recipients {
            guard let link = session.member(recipient.id) else {
                missed.append(Failure(.notMember, peer: recipient))
                continue
            }
            guard let connection = link.connection, link.interruption == nil else { continue }
            if content.count + DatagramLane.overhead <= Limits.packet, isUDPOpen(on: connection, of: link) {
                sendPacket(content, on: connection, of: link)
            } else if connection.control.count + link.outbox.unwritten < Limits.datagramBacklog {
                send(frame, on: connection)
            }
        }
        return missed
    }

    /// Where a packet comes from plays no part: only its key does.
    package func receivedPacket(_ packet: [UInt8]) {
        guard
            let connection = DatagramLane.label(of: packet).flatMap({ datagramLabels[$0] }).flatMap({ connections[$0] }
            ),
            case .linked(let link, _) = connection.phase,
            let content = connection.datagrams?.open(packet, crypto: crypto)
        else { return }
        if content.isEmpty || connection.datagrams?.lastReport.map({ now - $0 >= Timing.datagramReport }) ?? true,
            connection.control.count < Limits.datagramBacklog
        {
            connection.datagrams?.lastReport = now
            send(.packetsArrive, on: connection)
        }
        var reader = FrameReader()
        reader.append(content)
        if let raw = reader.next(), case .datagram(let format, let bytes) = try? Frame(type: raw.type, body: raw.body) {
            receivedDatagram(Payload(format: format, bytes: Array(bytes)), on: link)
        }
    }

    /// The next of a kind that the app subscribes to or, with no kind, of any other.
    package func nextDatagram(ofKind kind: String? = nil, in id: SessionID) -> (payload: Payload, sender: NamedNode)? {
        sessions[id]?.datagrams.popFirst(ofKind: kind)
    }

    package func changeDatagramSubscriptions(to kind: String, by change: Int, in id: SessionID) {
        sessions[id]?.datagrams.changeSubscriptions(to: kind, by: change)
        signal(.datagrams(id))
    }

    func receivedDatagram(_ payload: Payload, on link: Link) {
        guard link.isMember, link.parent == nil else { return }
        link.session.datagrams.append((payload, link.peer))
        signal(.datagrams(link.session.id))
    }

    func prepareDatagrams(on connection: Connection) {
        let lane = DatagramLane(exporter: connection.exporter, isDialler: connection.isOutgoing, crypto: crypto)
        connection.datagrams = lane
        datagramLabels[lane.label] = connection.id
    }

    /// While it is not known to be, an empty packet asks.
    private func isUDPOpen(on connection: Connection, of link: Link) -> Bool {
        guard !connection.address.isRadio else { return false }
        if let confirmed = connection.datagrams?.lastConfirmed, now - confirmed < Timing.datagramTrust { return true }
        if connection.datagrams?.lastProbe.map({ now - $0 >= Timing.datagramReport }) ?? true {
            connection.datagrams?.lastProbe = now
            sendPacket([], on: connection, of: link)
        }
        return false
    }

    private func sendPacket(_ content: [UInt8], on connection: Connection, of link: Link) {
        guard commands.count < Limits.unsentPackets, let packet = connection.datagrams?.seal(content, crypto: crypto)
        else { return }
        commands.append(.sendPacket(packet, to: link.listener))
    }
}
