/// Unreliable messages: as packets while those are known to get through, and otherwise over the connection.
final class Datagrams {
    private let context: Context
    /// By the label that a lane's incoming packets start with.
    private var channels: [UInt64: Channel] = [:]

    init(_ context: Context) { self.context = context }

    var hasLanes: Bool { !channels.isEmpty }

    func openLane(of channel: Channel, beside connection: Connection) {
        let lane = DatagramLane(exporter: connection.exporter, isDialler: connection.isOutgoing, crypto: context.crypto)
        channel.route.lane = lane
        channels[lane.label] = channel
    }

    func closeLane(of channel: Channel) {
        if let lane = channel.route.lane.take() { channels[lane.label] = nil }
    }

    /// Never waits and never queues: what cannot go now is dropped.
    func send(_ payload: Payload, on recipients: [Channel]) {
        let frame = Frame.datagram(payload.format, payload.bytes[...])
        var content: [UInt8] = []
        frame.encode(into: &content)
        for channel in recipients {
            if send(frame, encoded: content, on: channel) {
                channel.meter.datagramsSent += 1
                channel.meter.countSent(payload.bytes.count)
            } else {
                channel.meter.datagramsDropped += 1
            }
        }
    }

    private func send(_ frame: Frame, encoded content: [UInt8], on channel: Channel) -> Bool {
        guard let connection = channel.route.connection, !channel.isInterrupted else { return false }
        if let size = connection.address.carrier.packetSize, content.count + DatagramLane.overhead <= size,
            doPacketsArrive(on: channel)
        {
            return sendPacket(content, on: channel)
        }
        guard connection.unsentBytes + channel.unwrittenBytes < Limits.datagramBacklog else { return false }
        connection.send(frame)
        return true
    }

    /// While that is not known, an empty packet asks.
    private func doPacketsArrive(on channel: Channel) -> Bool {
        let (route, now) = (channel.route, context.now)
        if let confirmed = route.lane?.lastConfirmed, now - confirmed < Timing.datagramTrust { return true }
        if route.lane?.lastProbe.map({ now - $0 >= Timing.datagramReport }) ?? true {
            route.lane?.lastProbe = now
            _ = sendPacket([], on: channel)
        }
        return false
    }

    private func sendPacket(_ content: [UInt8], on channel: Channel) -> Bool {
        guard context.outlet.commandCount < Limits.unsentPackets,
            let packet = channel.route.lane?.seal(content, crypto: context.crypto)
        else { return false }
        context.outlet.add(.sendPacket(packet, to: channel.listener))
        return true
    }

    /// Where a packet comes from plays no part: only its key does.
    func receivePacket(_ packet: [UInt8]) -> (channel: Channel, arrival: Arrival)? {
        guard let channel = DatagramLane.label(of: packet).flatMap({ channels[$0] }), case let route = channel.route,
            let connection = route.connection, let content = route.lane?.open(packet, crypto: context.crypto)
        else { return nil }
        if content.isEmpty || route.lane?.lastReport.map({ context.now - $0 >= Timing.datagramReport }) ?? true,
            connection.unsentBytes < Limits.datagramBacklog
        {
            route.lane?.lastReport = context.now
            connection.send(.packetsArrive)
        }
        var reader = FrameReader()
        reader.append(content)
        guard let raw = reader.next(),
            case .datagram(let format, let bytes) = try? Frame(type: raw.type, body: raw.body)
        else { return nil }
        return receive(Payload(format: format, bytes: Array(bytes)), on: channel).map { (channel, $0) }
    }

    func receive(_ payload: Payload, on channel: Channel) -> Arrival? {
        guard channel.isOpen, channel.parent == nil else { return nil }
        channel.meter.datagramsReceived += 1
        channel.meter.countReceived(payload.bytes.count)
        return .datagram(payload)
    }
}
