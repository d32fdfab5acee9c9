/// Measures one link: its round trip, its rates, and what became of its datagrams.
final class LinkMeter {
    /// What has crossed in one direction, and how fast between the last two heartbeats.
    struct Flow {
        fileprivate(set) var bytes = 0
        fileprivate(set) var bytesPerSecond = 0
        private var bytesAtLastSample = 0

        fileprivate mutating func sample(over time: Duration) {
            bytesPerSecond = Int(Double(bytes - exchange(&bytesAtLastSample, with: bytes)) / (time / .seconds(1)))
        }
    }

    var reconnections = 0
    var datagramsSent = 0
    var datagramsReceived = 0
    /// Those that were not sent, since the link was interrupted or backed up.
    var datagramsDropped = 0
    /// Those that the peer has found missing.
    private(set) var datagramsLost = 0
    private(set) var roundTrip: Duration?
    private(set) var sent = Flow()
    private(set) var received = Flow()

    private let startedAt: Instant
    private var sampledAt: Instant
    private var lastReport: (stamp: UInt64, cameAt: Instant, missing: UInt64)?
    /// An echo of an older stamp has crossed an earlier connection, or waited for this one.
    private var firstValidStamp: UInt64 = 1
    private var lastStamp: UInt64 = 0

    init(now: Instant) { (startedAt, sampledAt) = (now, now) }

    func countSent(_ bytes: Int) { sent.bytes += bytes }
    func countReceived(_ bytes: Int) { received.bytes += bytes }

    func sampleRates(now: Instant) {
        // A first heartbeat may come a moment after the link.
        guard now - sampledAt >= Timing.heartbeat / 2 else { return }
        let time = now - exchange(&sampledAt, with: now)
        sent.sample(over: time)
        received.sample(over: time)
    }

    /// A new connection may take another path.
    func restartRoundTrip(at first: Duration?) { (roundTrip, firstValidStamp) = (first, lastStamp + 1) }

    func report(now: Instant) -> Frame.Report {
        lastStamp = stamp(at: now)
        return Frame.Report(
            stamp: lastStamp, echo: lastReport?.stamp ?? 0,
            delay: lastReport.map { (now - $0.cameAt).wholeMicroseconds } ?? 0,
            datagramsSent: UInt64(datagramsSent), datagramsMissing: lastReport?.missing ?? 0)
    }

    /// The numbers are the peer's word, so those that cannot be true are passed over.
    func receive(_ report: Frame.Report, now: Instant) {
        lastReport = (report.stamp, now, report.datagramsSent - min(report.datagramsSent, UInt64(datagramsReceived)))
        datagramsLost = Int(min(report.datagramsMissing, UInt64(datagramsSent)))
        guard report.echo >= firstValidStamp, report.echo <= lastStamp, report.delay <= stamp(at: now) - report.echo
        else { return }
        firstValidStamp = report.echo + 1
        roundTrip = .microseconds(stamp(at: now) - report.echo - report.delay)
    }

    private func stamp(at time: Instant) -> UInt64 { (time - startedAt).wholeMicroseconds + 1 }
}
