/// The tunnels that this node passes on for others. Each joins two streams, and reads one only as fast as the other takes.
final class Splices {
    /// One direction of a tunnel.
    private final class Flow {
        let source: StreamHandle
        let sink: StreamHandle
        /// The link that it comes over.
        let link: Channel
        var pending: ArraySlice<UInt8> = []
        var isWide = false
        var isThrottled = false

        init(from source: StreamHandle, over link: Channel, to sink: StreamHandle) {
            (self.source, self.link, self.sink) = (source, link, sink)
        }
    }

    /// What the rate allows in this time may go at once.
    private static let burst = Duration.milliseconds(100)

    /// Bytes a second, for all tunnels together.
    var rate = Limits.relayRate

    private let context: Context
    private let channels: Channels
    private let alarm: Alarm
    /// By their source.
    private var flows = OrderedTable<StreamHandle, Flow>()
    private var wideCount = 0
    private var throttled = Queue<Flow>()
    /// When what has been passed on will have been within the rate.
    private var paidAt = Instant.zero

    private var streams: Streams { channels.streams }

    init(_ context: Context, channels: Channels) {
        self.context = context
        self.channels = channels
        alarm = Alarm(context.deadlines)
        alarm.ring = { [unowned self] in serveThrottled() }
    }

    func hasAny(through link: Channel) -> Bool { flows.values.contains { $0.link === link } }

    /// Whether we would relay from one member to another, and over which link.
    func way(from origin: Channel, to node: NodeID) -> (reach: Frame.Reach, link: Channel?) {
        guard !context.me.isGuest else { return (.notNow, nil) }
        let matching = (origin.relayRole.map { channels.relays(in: $0.session) } ?? []).filter {
            $0 !== origin && $0.peer.id.key == node.key && [.zero, $0.peer.id.instance].contains(node.instance)
        }
        guard !matching.isEmpty else { return (.noSuchMember, nil) }
        // A link that goes through one of the two would carry itself.
        guard let onward = matching.last(where: \.isUsableForRelaying), flows.count < 2 * Limits.tunnels,
            onward.route.detour?.relay != origin.peer, origin.route.detour?.relay != onward.peer,
            case let hops = origin.route.hops + onward.route.hops, hops <= Limits.hops
        else { return (.notNow, nil) }
        return (.hops(hops), onward)
    }

    func begin(_ opening: Streams.Opening, from origin: Channel, to node: NodeID) {
        guard case (.hops(let hops), let onward?) = way(from: origin, to: node),
            let inbound = streams.accept(opening, as: .tunnel)?.handle
        else { return streams.refuse(opening, .busy) }
        guard
            let outbound = streams.open(
                .tunnel, named: "", header: TunnelHeader.arriving(hops: hops).encoded,
                on: channels.bulkChannel(of: onward), nested: false)
        else { return streams.close(inbound, .busy) }
        context.log(.debug, "relaying", ["from": origin.peer, "to": onward.peer])
        flows[inbound] = Flow(from: inbound, over: origin, to: outbound)
        flows[outbound] = Flow(from: outbound, over: onward, to: inbound)
    }

    /// The stream may have bytes to read, or room to write.
    func serve(_ handle: StreamHandle) {
        guard let flow = flows[handle], let back = flows[flow.sink] else { return }
        for each in [flow, back] where !each.isThrottled { pass(each) }
    }

    func cutAll(through link: Channel) {
        for flow in flows.values where flow.link === link {
            serve(flow.source)
            end(flow)
        }
    }

    private func pass(_ flow: Flow) {
        while flows[flow.source] != nil, refill(flow) {
            guard throttled.isEmpty || flow.isThrottled, alarm.isDue(paidAt) else {
                flow.isThrottled = true
                return throttled.append(flow)
            }
            flow.isThrottled = false
            guard let count = try? streams.write(flow.pending.prefix(max(1024, rate / 50)), to: flow.sink) else {
                // What the sink said last may still be on its way back, and that direction then ends the tunnel.
                if !streams.isWorking(flow.source) { end(flow) }
                return
            }
            guard count > 0 else { return }
            flow.pending = count == flow.pending.count ? [] : flow.pending.dropFirst(count)
            paidAt = max(paidAt, context.now - Self.burst) + .seconds(1) * count / rate
        }
    }

    /// Says whether there are bytes to pass on.
    private func refill(_ flow: Flow) -> Bool {
        guard flow.pending.isEmpty else { return true }
        do {
            guard let bytes = try streams.read(from: flow.source) else { return false }
            flow.pending = bytes[...]
            if bytes.isSignOfBusyTunnel, wideCount < Limits.wideTunnels, !exchange(&flow.isWide, with: true) {
                wideCount += 1
                streams.widenWindow(of: flow.source)
            }
            guard bytes.isEmpty else { return true }
            try? streams.finish(flow.sink)
            if !streams.isWorking(flow.source) { end(flow) }
        } catch {
            end(flow)
        }
        return false
    }

    /// Each gets one write, and then queues again behind the others.
    private func serveThrottled() {
        while !throttled.isEmpty, alarm.isDue(paidAt), let flow = throttled.popFirst() { pass(flow) }
    }

    private func end(_ flow: Flow) {
        for handle in [flow.source, flow.sink] {
            if flows[handle]?.isWide == true { wideCount -= 1 }
            flows[handle] = nil
            streams.close(handle, .withdrawn)
        }
    }
}
