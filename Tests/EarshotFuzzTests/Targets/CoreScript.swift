@testable import EarshotProtocol

/// A core in one of the scenes, and then steps by two peers, the network, the clock and the app.
final class CoreScript {
    /// A step's first byte. Add new ones at the end, so that the finds keep their meaning.
    enum Action: UInt8 {
        case frame, fittingFrame, bytes, pass, close, connect, answer, switchConnection, switchPeer
        case decide, read, send, stream, other, handle
    }

    static var seeds: [[UInt8]] {
        func step(_ action: Action, _ arguments: UInt8...) -> [UInt8] { [action.rawValue] + arguments }
        func fitting(_ type: FrameType) -> [UInt8] { step(.fittingFrame, type.rawValue) }
        let single = Scene.allCases.flatMap { scene in
            let puppet = scene.enter()
            defer { puppet.dismiss() }
            let types = scene.rules(in: puppet.stage).keys.sorted { $0.rawValue < $1.rawValue }
            return types.map { (scene, [step(.frame) + puppet.frame($0).typeAndBody, step(.pass, 3)]) }
        }
        let stories: [(Scene, [[UInt8]])] = [
            (.deciding, [step(.decide, 0), fitting(.ready), fitting(.message), step(.read), step(.other, 0)]),
            (
                .linked,
                [step(.send, 9), step(.close), step(.pass, 6), step(.answer), fitting(.resume), fitting(.attach)]
            ),
            (.linked, [step(.other, 4), fitting(.open), fitting(.data), step(.read), fitting(.end), step(.stream, 2)]),
            (.linked, [step(.switchPeer), step(.connect, 2), fitting(.introduce), step(.pass, 60), step(.answer)]),
            (.linkedAsOther, [step(.other, 2), step(.pass, 20), step(.other, 3), step(.connect), fitting(.resume)]),
            (
                .linked,
                [
                    step(.switchPeer), step(.connect, 2), step(.handle, 0), fitting(.message), step(.handle, 3),
                    step(.send, 1), fitting(.filter), fitting(.verdict),
                ]
            ),
            (.pairingBeforeConfirm, [step(.other, 5), fitting(.pairConfirm)]),
        ]
        return (single + stories).map { scene, steps in
            [UInt8(Scene.allCases.firstIndex(of: scene) ?? 0)] + Steps.join(steps)
        }
    }

    static func run(_ input: [UInt8]) throws {
        guard let scene = Scene.allCases.picking(input.byte(0)) else { return }
        weak var record: Context?
        do {
            let script = CoreScript(scene)
            record = script.core.context
            defer { script.puppet.dismiss() }
            for step in Steps.split(Array(input.dropFirst())) {
                guard let action = step.first.flatMap(Action.init) else { continue }
                try script.take(action, Array(step.dropFirst()))
                try script.check()
            }
            try script.comeToRest()
        }
        try ensure(record == nil, "an ended node is freed, with all its records")
    }

    private var puppet: Puppet
    private var otherPuppet: Puppet
    private var hasConsent: Bool
    private var members: Set<NodeID>
    private var streams: [StreamHandle] = []
    private var isSubscribed = false
    /// What the subscription leaves unread goes to the events when it ends, though its sender may have left by then.
    private var leftWhileSubscribed: Set<NodeID> = []
    /// One that is closing still carries the last verdicts of its link, which are sequenced.
    private var everLinked: Set<ConnectionID> = []

    private var core: NodeCore { puppet.core }
    private var session: SessionID { puppet.session }

    private init(_ scene: Scene) {
        puppet = scene.enter()
        otherPuppet = Puppet(beside: puppet, number: 1)
        otherPuppet.additions = .known
        hasConsent = !scene.needsConsent
        members = Set(puppet.core.members(of: puppet.session).map(\.id))
        noteLinks()
    }

    private func noteLinks() { everLinked.formUnion(core.connections.filter { $0.stage == .linked }.map(\.id)) }

    private func take(_ action: Action, _ arguments: [UInt8]) throws {
        let number = arguments.byte(0)
        switch action {
        case .frame: core.received(Frame.bytes(type: number, body: arguments.dropFirst()), on: puppet.connection)
        case .fittingFrame:
            if let type = FrameType(rawValue: number) {
                core.received(puppet.frame(type).encoded, on: puppet.connection)
            }
        case .bytes: core.received(arguments, on: puppet.connection)
        case .pass: try pass(.milliseconds(50) * Int(number))
        case .close: core.closed(puppet.connection, fault: number == 1 ? .refused : nil)
        case .connect: _ = number == 2 ? puppet.join() : puppet.connect(greeting: number != 1)
        case .answer: puppet.answer(greeting: number != 1)
        case .switchConnection: puppet.connection = core.connections.map(\.id).picking(number) ?? puppet.connection
        case .switchPeer: swap(&puppet, &otherPuppet)
        case .decide: decide(isYes: number == 0)
        case .read: try read()
        case .send:
            // The largest needs a reservation.
            let size = number == 255 ? Limits.window : Int(number) * Int(number) * 2
            let payload = Payload(format: .bytes, bytes: [UInt8](repeating: 0, count: size))
            _ = core.send(payload, in: session, to: core.members(of: session), timeout: .seconds(3))
        case .stream: useStream(number)
        case .other: act(number)
        case .handle: handle(number)
        }
    }

    // MARK: The app

    private func decide(isYes: Bool) {
        guard let question = core.pendingDecisions.first else { return }
        hasConsent = hasConsent || isYes
        if isYes { _ = core.accept(question.id, into: session) } else { core.decline(question.id, text: "") }
    }

    private func read() throws {
        for event in puppet.events() {
            switch event {
            case .joined(let peer): try ensure(members.insert(peer.id).inserted, "a member joins once")
            case .left(let peer, _):
                try ensure(members.remove(peer.id) != nil, "only a member leaves")
                if isSubscribed { leftWhileSubscribed.insert(peer.id) }
            case .message(let payload, let peer)
            where payload.format.kind == "move" && leftWhileSubscribed.contains(peer.id):
                break
            case .message(_, let peer), .interrupted(let peer), .resumed(let peer):
                try ensure(members.contains(peer.id), "only a member is heard of")
            case .couldNotJoin, .skipped: break
            }
        }
        while core.nextDatagram(in: session) != nil {}
        for kind in [StreamKind.bytes, .request, .files] {
            while let stream = core.nextStream(kind, in: session) { streams.append(stream.handle) }
        }
        for stream in streams { while (try? core.streams.read(from: stream))?.isEmpty == false {} }
    }

    /// Begins or ends a subscription to the sample message's kind, or confirms or refuses one message.
    private func handle(_ number: UInt8) {
        guard number > 0 else {
            isSubscribed.toggle()
            return core.changeSubscriptions(to: "move", by: isSubscribed ? 1 : -1, in: session)
        }
        guard let (_, _, ticket) = core.takeMessage(ofKind: isSubscribed ? "move" : nil, in: session) else { return }
        core.settle(ticket, refusal: number.isMultiple(of: 2) ? nil : "no")
    }

    private func useStream(_ number: UInt8) {
        if let kind = StreamKind(rawValue: number), let member = core.members(of: session).first,
            let stream = try? core.openStream(kind, named: "s", header: [], to: member, in: session, nested: false)
        {
            streams.append(stream)
        }
        guard let stream = streams.last else { return }
        switch number {
        case 3: try? core.streams.finish(stream)
        case 4: core.streams.close(streams.removeLast(), .other)
        default: _ = try? core.streams.write([1, 2, 3], to: stream)
        }
    }

    private func act(_ number: UInt8) {
        switch number {
        case 0: _ = core.leave(session, text: "")
        case 1: _ = core.remove(puppet.key, from: session, text: "")
        case 2: core.suspend()
        case 3: core.resume()
        case 4:
            for kind in [StreamKind.bytes, .request, .files] { core.setHandles(kind, true, names: ["s"], in: session) }
        case 5:
            // Operations are numbered from 1, and a pairing's is among the first few.
            for serial in 1...16 { core.answerPairing(OperationID(serial: serial), digitsMatch: true) }
        case 6:
            hasConsent = true
            let target = Target(key: puppet.key, addresses: [Address(host: "puppet", port: 1)])
            _ = core.invite(target, expecting: nil, to: session, service: nil, context: [], timeout: .seconds(5))
        default: _ = core.awaitPairing()
        }
    }

    // MARK: Time and invariants

    private func pass(_ time: Duration) throws {
        let end = core.now + time
        var ticks = 0
        while let deadline = core.nextDeadline, deadline <= end {
            ticks += 1
            try ensure(ticks < 5000, "timers neither spin nor go on for ever")
            core.advance(to: deadline)
            core.tick()
            try check()
        }
        core.advance(to: end)
    }

    private func comeToRest() throws {
        core.setBeacons([], services: [])
        core.resume()
        try pass(Timing.longestInvitation * 2)
        try read()
        try ensure(members.isEmpty && core.channels.isEmpty, "silent members are reported as gone")
        try ensure(
            core.connections.isEmpty && !core.router.channels.datagrams.hasLanes, "every connection has a deadline")
        try ensure(
            core.router.dialler.isIdle && core.pendingDecisions.isEmpty, "every attempt and question has a deadline")
        try ensure(core.nextDeadline == nil, "an idle node sleeps")
        for stream in streams { core.streams.close(stream, .other) }
    }

    private func check() throws {
        _ = (core.takeCommands(), core.takeTopics())
        noteLinks()
        for id in core.takeWritable() {
            let isLinked = everLinked.contains(id)
            while let bytes = core.output(for: id) {
                let written = try Frame.all(in: bytes).map(\.encoded)
                try ensure(written.reduce(0) { $0 + $1.count } == bytes.count, "whole, valid frames are written")
                try ensure(
                    isLinked || !written.contains { $0[0] & FrameType.sequencedBit != 0 }, "payloads need a link")
            }
        }
        try ensure(hasConsent || core.channels.isEmpty, "nobody joins without consent")
        for connection in core.connections where connection.stage == .linked {
            let channel = core.router.channels[connection.id]
            try ensure(channel?.ending == nil && channel?.route.connection === connection, "a link has one connection")
        }
        for channel in core.channels.map({ $0.parent ?? $0 }) {
            try ensure(
                core.router.members.link(with: channel.peer.id, in: session) == channel.id, "every link is a member's")
        }
    }
}
