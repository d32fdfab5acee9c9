/// Says when a subscriber that keeps the newest may be sent another message.
///
/// A message that waits in any queue only grows old, and one that waits for the last one's receipt leaves a long link
/// idle. So the next may go once no more is on its way than the link delivers in a round trip.
struct Pacer {
    /// Above 1, so that the rate can grow.
    private static let gain = 1.25
    /// Small messages need not wait for each other at all.
    private static let slack = 2048
    private static let shortestSpan = Duration.milliseconds(500)

    private var sent = 0
    private var acknowledged = 0
    /// What has been acknowledged lately, oldest first, and its sum.
    private var recent: ArraySlice<(time: Duration, count: Int)> = []
    private var recentCount = 0
    /// The least of one connection, since the others have waited behind our own data.
    private var roundTrip: (time: Duration, connection: Int)?

    private var span: Duration { max(Self.shortestSpan, (roundTrip?.time ?? .zero) * 4) }

    mutating func didSend(_ count: Int) { sent += count }

    mutating func measure(roundTrip time: Duration, onConnection connection: Int) {
        guard roundTrip?.connection != connection || time < roundTrip?.time ?? time else { return }
        roundTrip = (time, connection)
    }

    /// - Parameters:
    ///   - total: The bytes that the subscriber has read, in all.
    ///   - now: By the node's clock.
    mutating func acknowledge(_ total: Int, now: Duration) {
        guard case let count = min(total, sent) - acknowledged, count > 0 else { return }
        acknowledged += count
        recentCount += count
        recent.append((now, count))
        forget(before: now - span)
    }

    mutating func hasRoom(now: Duration) -> Bool {
        forget(before: now - span)
        let perRoundTrip = Double(recentCount) * ((roundTrip?.time ?? .zero) / span)
        return sent - acknowledged <= Int(perRoundTrip * Self.gain) + Self.slack
    }

    private mutating func forget(before time: Duration) {
        while let oldest = recent.first, oldest.time < time { recentCount -= recent.removeFirst().count }
    }
}
