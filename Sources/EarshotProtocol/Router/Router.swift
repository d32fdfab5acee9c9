/// Puts the parts together, and carries frames and events between them. It decides only which part gets what.
///
/// A part calls only those below it: Mesh, Admission, Members, Relay, Channel, Handshake. What it has to tell those
/// above goes into one queue as an event, and is handed on once the call in hand has returned. So no part is re-entered.
final class Router {
    private enum Event {
        case connection(Connections.Event)
        case dial(Dial, Dialler.Event)
        case channel(Channel, ChannelEvent)
        case member(Membership, Members.Event)
        case admission(SessionID, Admission.Event)
    }

    /// Apart from the router, so that the parts can hold it without holding that.
    private final class Events {
        var queue = Queue<Event>()
    }

    let connections: Connections
    let dialler: Dialler
    let probes: Probes
    let pairings: Pairings
    let descriptions: Descriptions
    let channels: Channels
    let relay: Relay
    let members: Members
    let admission: Admission
    let mesh: Mesh
    private let events = Events()

    init(_ context: Context) {
        let emit = { [events] in events.queue.append($0) }
        connections = Connections(context) { emit(.connection($0)) }
        dialler = Dialler(context, connections: connections) { emit(.dial($0, $1)) }
        probes = Probes(context, connections: connections, dialler: dialler)
        pairings = Pairings(context, connections: connections, dialler: dialler)
        descriptions = Descriptions(context, connections: connections, dialler: dialler)
        channels = Channels(context, connections: connections, dialler: dialler) { emit(.channel($0, $1)) }
        relay = Relay(context, connections: connections, channels: channels)
        members = Members(context, channels: channels) { emit(.member($0, $1)) }
        admission = Admission(context, connections: connections, dialler: dialler, channels: channels, members: members)
        {
            emit(.admission($0, $1))
        }
        mesh = Mesh(context, members: members, admission: admission)
    }

    // MARK: Events

    /// Hands on the events that are waiting, and those that they cause.
    @inline(__always)
    func deliverEvents() {
        while !events.queue.isEmpty, let event = events.queue.popFirst() { deliver(event) }
    }

    private func deliver(_ event: Event) {
        switch event {
        case .connection(.greeted(let connection, let greeting)):
            channels.greeted(by: greeting)
            dialler.greeted(connection, greeting)
        case .connection(.dropped(let connection, let stage, let failure)):
            switch stage {
            case .resuming, .linked: channels.dropped(connection, failure)
            case .probing: probes.dropped(connection, failure)
            case .pairing: pairings.dropped(connection, failure)
            default: admission.dropped(connection, failure)
            }
            dialler.dropped(connection, failure)
        case .dial(let dial, .answered) where dial.isOver: break
        case .dial(let dial, let event):
            switch dial.purpose {
            case .invite, .rejoin: admission.handle(event, of: dial)
            case .resume: channels.handle(event, of: dial)
            case .probe: probes.handle(event, of: dial)
            case .pair: pairings.handle(event, of: dial)
            case .describe: descriptions.handle(event, of: dial)
            }
        case .channel(let channel, let event):
            members.handle(event, of: channel)
            relay.handle(event, of: channel)
        case .member(let member, let event):
            admission.handle(event, of: member)
            mesh.handle(event, of: member)
        case .admission(let session, let event): mesh.handle(event, in: session)
        }
    }

    // MARK: Frames

    func receive(_ bytes: [UInt8], on connection: Connection) {
        guard connection.stage != .closing else { return }
        connection.append(bytes)
        do {
            while connection.stage != .linked, connection.stage != .closing, let frame = try connection.nextFrame() {
                try route(frame, on: connection)
                deliverEvents()
            }
            if connection.stage == .linked, let channel = channels[connection.id] {
                try readFrames(of: channel, from: connection)
            }
        } catch {
            guard connection.stage == .linked, let channel = channels[connection.id] else {
                return connections.refuse(connection, .protocolViolation, text: error.what)
            }
            channels.end(channel, .protocolViolation, text: error.what, isOurDoing: true)
        }
    }

    /// A frame goes to the part that owns its connection's stage. The first after the hellos picks that part.
    private func route(_ frame: Frame, on connection: Connection) throws(Violation) {
        guard let greeting = connection.greeting else { return try connections.receiveHello(frame, on: connection) }
        let peer = greeting.peer
        switch (connection.stage, frame) {
        case (.resuming, _):
            guard let channel = channels[connection.id],
                let arrival = try channels.receive(frame, whileResuming: channel, on: connection)
            else { return }
            try members.receive(arrival, on: channel)
        case (.agreed, _), (.awaitingJoin, _): try admission.receive(frame, from: greeting, on: connection)
        case (_, .refuse(let reason, let text)): connections.drop(connection, Failure(.peer(reason), text: text))
        case (.rejoining, .goodbye): connections.drop(connection, Failure(.peer(.left)))
        case (.awaitingRequest, .resume(let link, let received)), (.rejoining, .resume(let link, let received)):
            try admission.peerResumes(link, from: peer.id, on: connection)
            try channels.receiveResume(of: link, received: received, from: peer.id, on: connection)
        case (.awaitingRequest, .ping), (.awaitingRequest, .pairCommit), (.awaitingRequest, .describe):
            try serveStranger(frame, from: greeting, on: connection)
        case (.answeringPings, .ping(let number)): try probes.receivePing(number, on: connection)
        case (.probing, .pong(let number)): try probes.receivePong(number, on: connection)
        case (.pairing, _): try pairings.receive(frame, from: peer, on: connection)
        case (.awaitingDescription, .description(let strings)):
            descriptions.receive(strings, from: peer, on: connection)
        default: try admission.receive(frame, from: greeting, on: connection)
        }
    }

    /// A tunnel leads only into the session of the member that has opened it.
    private func serveStranger(_ frame: Frame, from greeting: Greeting, on connection: Connection) throws(Violation) {
        switch frame {
        case _ where connection.id.carrier == .relay: connections.refuse(connection, .notListening)
        case .ping(let number): try probes.receivePing(number, on: connection)
        case .pairCommit(let commitment): pairings.receiveCommitment(commitment, from: greeting.peer, on: connection)
        default: descriptions.describe(greeting.service, on: connection)
        }
    }

    private func readFrames(of channel: Channel, from connection: Connection) throws(Violation) {
        while connection.stage == .linked {
            if !channel.isInterrupted { try members.receiveMessageRun(on: channel, over: connection) }
            guard let raw = connection.nextRawFrame() else { return channels.heard(channel) }
            if channel.isInterrupted, raw.isSequenced {
                // `resumed` comes before the messages that ended the silence.
                channels.heard(channel)
                deliverEvents()
            }
            switch try channels.receive(raw, on: channel, over: connection) {
            case .routing(let frame): relay.receive(frame, on: channel)
            case .tunnel(let opening): try relay.receive(opening, on: channel)
            case let arrival?: try members.receive(arrival, on: channel)
            case nil: break
            }
            deliverEvents()
        }
    }

    func output(for connection: Connection) -> [UInt8] {
        var bytes = connection.takeUnsent()
        if connection.stage == .linked, let channel = channels[connection.id] {
            members.appendOutput(of: channel, to: &bytes)
        }
        return bytes
    }
}
