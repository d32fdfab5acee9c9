/// Our own ends of tunnels. Each carries one connection's ciphertext, and is always read, as a socket is.
final class Tunnels {
    private final class Tunnel {
        let connection: Connection
        let handle: StreamHandle
        /// The link with the relay.
        let link: Channel
        var unsent: ArraySlice<UInt8> = []
        var isFinishing = false
        var isWide = false

        init(for connection: Connection, handle: StreamHandle, through link: Channel) {
            (self.connection, self.handle, self.link) = (connection, handle, link)
        }
    }

    private let context: Context
    private let connections: Connections
    private let channels: Channels
    private var byConnection = OrderedTable<ConnectionID, Tunnel>()
    private var byHandle: [StreamHandle: Tunnel] = [:]
    private var events: [(ConnectionID, TunnelEvent)] = []

    private var streams: Streams { channels.streams }

    init(_ context: Context, connections: Connections, channels: Channels) {
        self.context = context
        self.connections = connections
        self.channels = channels
    }

    func takeEvents() -> [(ConnectionID, TunnelEvent)] { exchange(&events, with: []) }

    /// Whether a link that is ending still needs this relay.
    func carryGoodbyes(through link: Channel) -> Bool {
        byConnection.values.contains { tunnel in
            let inner = channels[tunnel.connection.id].map { $0.parent ?? $0 }
            return tunnel.link === link && (tunnel.connection.stage == .closing || inner?.isOpen == false)
        }
    }

    // MARK: Beginning

    func open(_ result: Result<RelaySearches.Way, TransportFault>, for connection: Connection) {
        do throws(TransportFault) {
            let (link, hops) = try result.get()
            guard let peer = connection.soughtNode, let session = link.relayRole?.session,
                let handle = streams.open(
                    .tunnel, named: "", header: TunnelHeader.onward(to: peer).encoded,
                    on: channels.bulkChannel(of: link), nested: false)
            else { throw .unreachable("its relay is too busy") }
            connection.address = Address(.through(link.peer, in: session, hops: hops))
            context.log(.debug, "relay chosen", ["connection": connection.id, "relay": link.peer, "hops": hops])
            add(Tunnel(for: connection, handle: handle, through: link))
            tell(.opened(to: connection.intent?.host?.key ?? peer.key), of: connection.id)
        } catch {
            tell(.closed(error), of: connection.id)
        }
    }

    func accept(_ opening: Streams.Opening, from link: Channel, as detour: Detour) {
        guard let stream = streams.accept(opening, as: .tunnel) else { return streams.refuse(opening, .busy) }
        let id = ConnectionID(carrier: .relay, number: -context.nextSerial())
        connections.accepted(id, from: Address(detour))
        guard let connection = connections[id] else { return streams.close(stream.handle, .busy) }
        add(Tunnel(for: connection, handle: stream.handle, through: link))
        tell(.accepted, of: id)
    }

    private func add(_ tunnel: Tunnel) {
        (byConnection[tunnel.connection.id], byHandle[tunnel.handle]) = (tunnel, tunnel)
    }

    private func tell(_ event: TunnelEvent, of id: ConnectionID) {
        events.append((id, event))
        context.outlet.hasTunnelWork = true
    }

    // MARK: Carrying

    func hasRoom(_ id: ConnectionID) -> Bool { byConnection[id].map { $0.unsent.isEmpty && !$0.isFinishing } ?? false }

    func write(_ bytes: [UInt8], to id: ConnectionID) {
        guard let tunnel = byConnection[id] else { return }
        // Only what does not fit is copied, so the caller keeps its buffer.
        let count = tunnel.unsent.isEmpty ? (try? streams.write(bytes[...], to: tunnel.handle)) ?? 0 : 0
        if count < bytes.count { tunnel.unsent += bytes[count...] }
        // Only a peer that provokes TLS replies and never reads them gets this far.
        if tunnel.unsent.count > Limits.window { end(tunnel, .broken("the peer does not read")) }
    }

    func finish(_ id: ConnectionID) {
        guard let tunnel = byConnection[id], !exchange(&tunnel.isFinishing, with: true) else { return }
        transmit(tunnel)
    }

    func serve(_ handle: StreamHandle) {
        guard let tunnel = byHandle[handle], case let id = tunnel.connection.id else { return }
        if !tunnel.unsent.isEmpty {
            transmit(tunnel)
            if tunnel.unsent.isEmpty { context.outlet.markWritable(id) }
        }
        do {
            while let bytes = try streams.read(from: handle) {
                guard !bytes.isEmpty else { return end(tunnel, nil) }
                events.append((id, .received(bytes)))
                if tunnel.connection.greeting != nil { tunnel.link.relayRole?.hasServed = true }
                if bytes.isSignOfBusyTunnel, !exchange(&tunnel.isWide, with: true) { streams.widenWindow(of: handle) }
            }
        } catch {
            end(tunnel, .broken("its relay has closed the tunnel"))
        }
    }

    /// A stream that has failed says so when it is read.
    private func transmit(_ tunnel: Tunnel) {
        let count = (try? streams.write(tunnel.unsent, to: tunnel.handle)) ?? 0
        tunnel.unsent = count == tunnel.unsent.count ? [] : tunnel.unsent.dropFirst(count)
        if tunnel.isFinishing, tunnel.unsent.isEmpty { try? streams.finish(tunnel.handle) }
    }

    // MARK: Ending

    func cutAll(through link: Channel) {
        for tunnel in byConnection.values where tunnel.link === link {
            // What the peer said last, such as a goodbye, may have come with the relay's own.
            serve(tunnel.handle)
            end(tunnel, .broken("its relay is out of reach"))
        }
    }

    func close(_ id: ConnectionID) {
        guard let tunnel = byConnection[id] else { return }
        (byConnection[id], byHandle[tunnel.handle]) = (nil, nil)
        streams.close(tunnel.handle, .withdrawn)
        let hasServed = tunnel.connection.greeting != nil
        if hasServed || id.isOutgoing {
            tunnel.link.relayRole?.hasServed = hasServed
            tunnel.link.relayRole?.failedAt = hasServed ? nil : context.now
        }
    }

    private func end(_ tunnel: Tunnel, _ fault: TransportFault?) {
        guard byHandle[tunnel.handle] != nil else { return }
        close(tunnel.connection.id)
        tell(.closed(fault), of: tunnel.connection.id)
    }
}

extension [UInt8] {
    /// So much at once suggests that its window holds the tunnel back.
    var isSignOfBusyTunnel: Bool { count >= Limits.firstStreamWindow / 2 }
}
