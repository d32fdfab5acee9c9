/// Keeps channels connected: notices that a peer has gone quiet, dials it again, and moves to a better carrier.
///
/// A channel is *connected* until its connection is lost or falls silent. It is then *interrupted* until the peer is heard
/// again, the grace period ends, or the peer turns out to have restarted.
final class Redialler {
    private let context: Context
    private let dialler: Dialler
    private let table: ChannelTable
    private let emit: (Channel, ChannelEvent) -> Void

    init(_ context: Context, dialler: Dialler, table: ChannelTable, emit: @escaping (Channel, ChannelEvent) -> Void) {
        self.context = context
        self.dialler = dialler
        self.table = table
        self.emit = emit
    }

    // MARK: Silence

    func tick(_ channel: Channel) {
        let (route, alarm) = (channel.route, channel.alarm)
        guard !standsStill(channel) else {
            return table.end(channel, .lost, text: "the network carries nothing to it", isOurDoing: false)
        }
        // Each heartbeat looks again, so a healthy channel needs no alarm of its own.
        let silentAt = route.lastHeard + Timing.silence
        if route.interruption == nil, silentAt <= context.now + Timing.heartbeat, alarm.isOverdue(silentAt) {
            // On a path that drops large packets with no word, a redial gets through and then falls silent again.
            let wereSmallInVain = route.segmentSize != nil && context.now - route.attachedAt < Timing.standstill
            route.segmentSize = wereSmallInVain ? Limits.smallestSegment : Limits.smallSegment
            interrupt(channel, because: "nothing has come for 5 s")
        }
        endIfSucceeded(channel)
        guard channel.ending == nil else { return }
        guard let interruption = route.interruption else { return tryMoving(channel) }
        if alarm.isDue(interruption.graceEnds) { return table.end(channel, .lost, isOurDoing: false) }
        if alarm.isDue(interruption.nextRedial) { redial(channel) }
    }

    /// Each new connection starts a new grace period, so connections that carry nothing could go on for ever.
    private func standsStill(_ channel: Channel) -> Bool {
        let (route, position) = (channel.route, channel.acknowledgedPosition)
        guard position < channel.endPosition, let standstill = route.standstill, standstill.position == position else {
            route.standstill = position < channel.endPosition ? (position, context.now) : nil
            return false
        }
        let patience = min(route.patience.gracePeriod, Timing.forever) + Timing.standstill
        return route.interruption == nil && channel.alarm.isOverdue(standstill.since + patience)
    }

    func interrupt(_ channel: Channel, because why: @autoclosure () -> String) {
        let route = channel.route
        guard route.interruption == nil else { return }
        route.interruption = Route.Interruption(
            since: context.now, graceEnds: channel.alarm.after(route.patience.gracePeriod),
            nextRedial: channel.alarm.after(route.redialHandicap))
        guard channel.parent == nil else { return }
        context.log(.info, "link interrupted", ["peer": channel.peer, "why": why()])
        context.signal(.searches)
        emit(channel, .interrupted)
    }

    /// Bytes have come on the channel's connection.
    func heard(_ channel: Channel) {
        let route = channel.route
        route.lastHeard = context.now
        if route.successor != nil { route.successor = nil }
        channel.scheduleAcknowledgement()
        guard let interruption = route.interruption.take() else { return }
        channel.streams.requestDeadline = channel.streams.requestDeadline.map { _ in
            channel.alarm.after(Timing.unfinishedRequest)
        }
        // Our heartbeats had stopped, so the peer may be waiting to hear from us as well.
        if route.connection?.unsentBytes == 0 { channel.acknowledgeNow() }
        for bulk in channel.bulkChannels { redialSoon(bulk, in: route.redialHandicap) }
        considerMoving(channel)
        // A redial that has said `resume` must run its course: the peer may have switched to it already.
        for dial in route.dials where dial.winner == nil { dialler.cancel(dial) }
        route.dials.removeAll { $0.winner == nil }
        guard channel.parent == nil else { return }
        context.log(.info, "link resumed", ["peer": channel.peer, "after": context.now - interruption.since])
        context.signal(.searches)
        emit(channel, .resumed)
    }

    // MARK: Dialling

    /// Something suggests that an interrupted channel's peer can be reached now.
    func redialSoon(_ channel: Channel, in delay: Duration = .zero) {
        channel.route.interruption?.nextRedial = channel.alarm.after(delay)
    }

    private func redial(_ channel: Channel) {
        let (route, peer) = (channel.route, channel.peer.id)
        redialSoon(channel, in: Timing.redial)
        if !isRedialPromising(route) {
            let busy = route.dials.flatMap(\.target.addresses).map(\.carrier).filter(\.dialsOneAtATime)
            dial(channel, at: addressesToRedial(channel).filter { !busy.contains($0.carrier) })
            if !busy.contains(.relay), let detour = detour(for: channel) { dial(channel, at: [Address(detour)]) }
        }
        // The hello of another run of the same identity tells whether it is this one's successor.
        for other in context.sightings[peer.key] ?? [] where other.node.id != peer && channel.parent == nil {
            guard let checked = route.interruption?.checkedInstances, checked.count < Limits.addressesTold,
                !checked.contains(other.node.id.instance)
            else { continue }
            route.interruption?.checkedInstances.append(other.node.id.instance)
            dial(channel, at: other.addresses)
        }
    }

    /// A link that was direct gets a try by itself first.
    private func detour(for channel: Channel) -> Detour? {
        let link = channel.parent ?? channel
        guard let session = link.relayRole?.session, table.relays(in: session).count > 1,
            !link.peer.sharesProcess(with: context.me),
            let since = channel.route.interruption?.since,
            link.route.detour != nil || context.now - since >= Carrier.relay.handicap
        else { return nil }
        return .anyMember(of: session)
    }

    private func isRedialPromising(_ route: Route) -> Bool {
        route.dials.contains { $0.wasAnswered && context.now - $0.startedAt < Timing.redialPatience }
    }

    private func addressesToRedial(_ channel: Channel) -> [Address] {
        let (known, beside) = (channel.addresses, channel.route.listenerBesideSuccessor(of: channel.peer))
        return known.prefix(1) + context.discoveredAddresses(of: channel.peer.id) + [beside].compactMap(\.self)
            + known.dropFirst()
    }

    private func dial(_ channel: Channel, at addresses: [Address]) {
        let (route, peer) = (channel.route, channel.peer)
        route.dials.append(
            dialler.start(
                .resume, to: Target(key: peer.id.key, instance: peer.id.instance, addresses: addresses),
                expecting: peer,
                service: route.service, timeout: Timing.step, segmentSize: route.segmentSize))
    }

    // MARK: A better carrier

    /// Something has changed that may have made a better carrier possible. Moving is a resumption like any other, while
    /// the old connection still works. The way back needs nothing of its own: a redial tries every carrier in turn.
    func considerMoving(_ channel: Channel) {
        for each in [channel] + channel.bulkChannels where each.route.couldBeBetter {
            each.route.move = (each.alarm.after(each.route.redialHandicap), Timing.redial)
        }
    }

    private func tryMoving(_ channel: Channel) {
        let route = channel.route
        guard channel.isOpen, let (time, backOff) = route.move, let current = route.connection?.address.carrier,
            channel.alarm.isDue(time)
        else { return }
        // A radio does not reach its own machine, so loopback would not lead to the peer.
        let addresses = addressesToRedial(channel).filter {
            $0.carrier < current && !($0.isLoopback && current == .radio)
        }
        route.move =
            addresses.isEmpty ? nil : (channel.alarm.after(backOff), min(backOff * 2, Timing.longestMoveBackOff))
        if !addresses.isEmpty, !isRedialPromising(route) { dial(channel, at: addresses) }
    }

    // MARK: A peer that has restarted

    /// Two processes may share a key, so another instance alone proves nothing. It takes a newer one, and the old
    /// one's port closed or taken over.
    func noticeSuccessor(_ greeting: Greeting) {
        for channel in table.channels(with: greeting.peer.id.key) where channel.peer.id != greeting.peer.id {
            guard channel.parent == nil, greeting.startedAt >= channel.route.lastHeard - Timing.redial else {
                continue
            }
            channel.route.successor = greeting
            redialSoon(channel)
            endIfSucceeded(channel)
        }
    }

    func foundPortClosed(at address: Address, of channel: Channel) {
        let route = channel.route
        guard let interruption = route.interruption,
            address.carrier == .relay
                ? route.detour != nil
                : [route.listener, route.listenerBesideSuccessor(of: channel.peer)].contains(address)
        else { return }
        route.interruption?.isPortClosed = true
        if let shorter = route.patience.closedPortGracePeriod, !interruption.isPaused, channel.parent == nil {
            route.interruption?.graceEnds = min(interruption.graceEnds, channel.alarm.after(shorter))
        }
        endIfSucceeded(channel)
    }

    private func endIfSucceeded(_ channel: Channel) {
        let route = channel.route
        guard let interruption = route.interruption, let successor = route.successor, !interruption.isPaused,
            interruption.isPortClosed
                || (successor.listener.carrier != .relay
                    && [route.listener, route.listenerBesideSuccessor(of: channel.peer)].contains(successor.listener))
        else { return }
        table.end(channel, .restarted, isOurDoing: false)
    }
}
