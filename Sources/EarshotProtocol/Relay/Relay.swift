/// The Relay part: carries connections between two members of a mesh through a third.
///
/// A relayed connection is ordinary TLS inside a *tunnel*, which is a stream to the relay and another from there. So the
/// relay sees only ciphertext, and the parts above admit a peer as they would over any carrier. To the driver this part
/// is what sockets are for IP.
package final class Relay {
    private let context: Context
    private let connections: Connections
    private let channels: Channels
    private let searches: RelaySearches
    private let tunnels: Tunnels
    private let splices: Splices
    private let alarm: Alarm
    /// Links whose goodbye waits, each with the time until which we go on relaying over it.
    private var held: [(link: Channel, until: Instant)] = []

    init(_ context: Context, connections: Connections, channels: Channels) {
        self.context = context
        self.connections = connections
        self.channels = channels
        tunnels = Tunnels(context, connections: connections, channels: channels)
        searches = RelaySearches(context, channels: channels) { [tunnels] in tunnels.open($0, for: $1) }
        splices = Splices(context, channels: channels)
        alarm = Alarm(context.deadlines)
        alarm.ring = { [unowned self] in releaseGoodbyes() }
    }

    func setRate(_ bytesPerSecond: Int) { splices.rate = bytesPerSecond }

    // MARK: For the driver

    package func dial(_ id: ConnectionID) { if let connection = connections[id] { searches.start(for: connection) } }
    /// When it has room again, the connection is marked as writable.
    package func hasRoom(_ id: ConnectionID) -> Bool { tunnels.hasRoom(id) }
    package func write(_ ciphertext: [UInt8], to id: ConnectionID) { tunnels.write(ciphertext, to: id) }
    package func finish(_ id: ConnectionID) { tunnels.finish(id) }

    package func close(_ id: ConnectionID) {
        searches.cancel(id)
        tunnels.close(id)
        releaseGoodbyes()
    }

    /// Passes on what has come for others, and gives what has come for us.
    func serve() -> [(ConnectionID, TunnelEvent)] {
        for handle in context.outlet.takeStirredTunnels() {
            tunnels.serve(handle)
            splices.serve(handle)
        }
        releaseGoodbyes()
        return tunnels.takeEvents()
    }

    // MARK: From the channels

    func receive(_ frame: Frame, on link: Channel) {
        switch frame {
        case .seek(let id, let node): link.post(.reach(id: id, splices.way(from: link, to: node).reach))
        case .reach(let id, let reach): searches.receive(reach, answering: id, from: link)
        default: break
        }
    }

    func receive(_ opening: Streams.Opening, on channel: Channel) throws(Violation) {
        guard let link = channel.parent, link.isOpen, let session = link.relayRole?.session else {
            return channels.streams.refuse(opening, .notListening)
        }
        switch try TunnelHeader(decoding: opening.header) {
        case .onward(let node): splices.begin(opening, from: link, to: node)
        case .arriving(let hops): tunnels.accept(opening, from: link, as: .through(link.peer, in: session, hops: hops))
        }
    }

    func handle(_ event: ChannelEvent, of link: Channel) {
        switch event {
        case .interrupted, .ended:
            // The links inside would otherwise notice only by their own silence.
            searches.giveUp(on: link)
            tunnels.cutAll(through: link)
            splices.cutAll(through: link)
        case .goodbyeHeld: held.append((link, context.now + Timing.lastRelaying))
        default: return
        }
        releaseGoodbyes()
    }

    /// A goodbye to a relay comes after the goodbyes that must go through it.
    private func releaseGoodbyes() {
        for (link, until) in exchange(&held, with: []) {
            if tunnels.carryGoodbyes(through: link) || (splices.hasAny(through: link) && !alarm.isDue(until)) {
                held.append((link, until))
            } else {
                channels.releaseGoodbye(on: link)
            }
        }
    }
}
