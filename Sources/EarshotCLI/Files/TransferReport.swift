import Earshot
import EarshotApp
import EarshotLocalSend
import EarshotLocking

/// Shows one transfer: its progress as a bar or as events, and how it ended.
final class TransferReport: Sendable {
    private typealias Sample = (time: ContinuousClock.Instant, bytes: Int64)

    private static let updateInterval = Duration.milliseconds(100)
    /// The rate is taken over this many updates: steady to read, and quick to follow a change.
    private static let samplesKept = 30
    private static let milestoneInterval = Duration.seconds(5)
    private static let barWidth = 16
    private static let pathsShown = 5

    private let peer: Device
    private let output: Output
    private let showsBar: Bool
    private let lastMilestone = Lock<ContinuousClock.Instant?>(nil)
    private let state = Lock<(start: ContinuousClock.Instant?, samples: [Sample])>((nil, []))

    init(peer: Device, output: Output, showsBar: Bool) {
        self.peer = peer
        self.output = output
        self.showsBar = showsBar
    }

    @Sendable func update(_ progress: TransferProgress) {
        update(bytes: progress.completedByteCount, total: progress.totalByteCount)
    }

    func update(bytes: Int64, total: Int64) {
        let now = ContinuousClock.now
        let oldest: Sample? = state.withLock { state in
            if let last = state.samples.last, now - last.time < Self.updateInterval,
                bytes < total
            {
                return nil
            }
            state.start = state.start ?? now
            state.samples = state.samples.suffix(Self.samplesKept) + [(now, bytes)]
            return state.samples.first
        }
        guard let oldest else { return }
        output.emit(
            "progress",
            [
                "peer": .peer(peer), "bytes": .number(bytes),
                "total": .number(total),
            ])
        guard showsBar else { return noteMilestone(bytes: bytes, total: total, now: now) }
        let seconds = (now - oldest.time) / .seconds(1)
        output.setStatusLine(
            Self.bar(
                bytes: bytes, total: total,
                rate: seconds > 0 ? Double(bytes - oldest.bytes) / seconds : 0)
                + "  \(peer.name.escapedForDisplay)")
    }

    /// Among the lines of a chat, a line now and then takes the place of the bar.
    private func noteMilestone(bytes: Int64, total: Int64, now: ContinuousClock.Instant) {
        let isDue = lastMilestone.withLock { last in
            guard last.map({ now - $0 >= Self.milestoneInterval }) ?? true else { return false }
            return exchange(&last, with: now) != nil
        }
        guard isDue, !output.isJSON else { return }
        output.notice(
            "Files with \(peer): \(bytes.inBytes) of \(total.inBytes)."
        )
    }

    static func bar(bytes: Int64, total: Int64, rate: Double) -> String {
        let share = total > 0 ? Double(bytes) / Double(total) : 1
        let filled = Int(share * Double(barWidth))
        let bar = String(repeating: "#", count: filled) + String(repeating: "-", count: barWidth - filled)
        var parts = ["[\(bar)] \(Int(share * 100))%", "\(bytes.inBytes) of \(total.inBytes)"]
        if bytes == total {
            parts.append("syncing")
        } else if rate >= 1 {
            parts += [
                "\(Int64(min(rate, 1e15)).inBytes)/s",
                "\(Duration.seconds(min(Double(total - bytes) / rate, 1e7)).roughly) left",
            ]
        }
        return parts.joined(separator: "  ")
    }

    func stopped() { if showsBar { output.setStatusLine("") } }

    /// Says whether everything arrived.
    func sent(_ result: TransferResult) -> Bool {
        end("sent", result, text: "Sent \(amount(result)) to \(peer)\(pace(result)).")
    }

    /// Says whether everything arrived.
    func received(_ result: TransferResult, into folder: String) -> Bool {
        var lines = result.paths.prefix(Self.pathsShown).map { "  \($0.escapedForDisplay)" }
        if result.paths.count > lines.count {
            lines.append("  and \(result.paths.count - lines.count) more in \(folder.escapedForDisplay)")
        }
        return end(
            "received", result,
            text: (["Received \(amount(result)) from \(peer)\(pace(result)):"] + lines).joined(separator: "\n"))
    }

    /// Says whether everything arrived.
    func ended(_ outcome: LocalSendOutcome, isIncoming: Bool) -> Bool {
        stopped()
        output.report(outcome.skipped, by: peer)
        // Files that are here must be named, however the rest has gone.
        if outcome.failure == nil || !outcome.paths.isEmpty {
            output.reportArrival(
                of: outcome.fileCount, bytes: outcome.byteCount, skipping: outcome.skipped.count,
                at: isIncoming ? outcome.paths : nil, with: peer)
        }
        guard let problem = outcome.problem else { return true }
        if let failure = outcome.failure {
            output.error(
                CommandError(
                    code: CommandError(failure).code, message: "The transfer with \(peer) is unfinished. \(problem)"))
        } else {
            output.warning("skipped", problem, about: peer)
        }
        return false
    }

    func failedToReceive(_ error: any Error) {
        stopped()
        let failure = CommandError(error)
        let kept =
            ["interrupted", "disconnected"].contains(failure.code)
            ? " What has come is kept, hidden, for a week; if \(peer) sends it again, it goes on from there." : ""
        output.error(CommandError(code: failure.code, message: failure.message + kept))
    }

    private func end(_ event: String, _ result: TransferResult, text: String) -> Bool {
        stopped()
        if result.startedOver {
            output.warning(
                "sourceChanged",
                "Nothing that was kept from the last try matches the files now, so all of them were sent.")
        }
        for path in result.keptBoth { output.emit("keptBoth", ["peer": .peer(peer), "path": .string(path)]) }
        for words in result.keptBothInWords { output.warning("keptBoth", words, about: peer) }
        output.report(result.skipped.map { ($0.path, $0.reason) }, by: peer)
        let fields: [(String, JSON)] = [
            ("peer", .peer(peer)), ("files", .number(result.fileCount)), ("bytes", .number(result.byteCount)),
            ("resumedBytes", .number(result.resumedByteCount)), ("skippedCount", .number(result.skippedCount)),
            ("replacedFiles", .number(result.replacedFileCount)), ("foundEarlierCopy", .bool(result.foundEarlierCopy)),
        ]
        if output.isJSON {
            output.emit(event, list: fields + (event == "received" ? [("paths", .texts(result.paths))] : []))
        } else {
            output.print(text)
        }
        guard result.skippedCount > 0 else { return true }
        let count = result.skippedCount == 1 ? "1 entry was" : "\(result.skippedCount) entries were"
        output.warning(
            "skipped",
            "\(count) skipped\(result.skipped.count < result.skippedCount ? "; the sender has the list" : ""). The rest has arrived.",
            about: peer)
        return false
    }

    private func amount(_ result: TransferResult) -> String {
        "\(counted(result.fileCount, "file")) (\(result.byteCount.inBytes))"
    }

    private func pace(_ result: TransferResult) -> String {
        let time = state.withLock(\.start)?.duration(to: .now) ?? .zero
        let share = result.resumedByteCount == result.byteCount ? "all" : result.resumedByteCount.inBytes
        let kept = result.resumedByteCount > 0 ? ", of which \(share) was there already" : ""
        let resumed =
            kept + (result.replacedFileCount > 0 ? ", replacing \(counted(result.replacedFileCount, "file"))" : "")
        guard time >= .milliseconds(100) else { return resumed }
        guard result.resumedByteCount == 0 else { return " in \(time.roughly)\(resumed)" }
        return
            " in \(time.roughly) at \(Int64(Double(result.byteCount) / (time / .seconds(1))).inBytes)/s\(resumed)"
    }
}

extension Output {
    func report(_ skipped: [(path: String, reason: String)], by peer: Device) {
        for file in skipped {
            emit("skipped", ["peer": .peer(peer), "path": .string(file.path), "reason": .string(file.reason)])
            notice("Skipped \(file.path.escapedForDisplay): \(file.reason.escapedForDisplay).")
        }
    }

    /// For files that have come or gone by another way than Earshot's own transfer. Those that have gone have no paths.
    func reportArrival(
        of fileCount: Int, bytes: Int64, skipping skippedCount: Int = 0, at paths: [String]?, with device: Device
    ) {
        guard isJSON else {
            let amount = "\(counted(fileCount, "file")) (\(bytes.inBytes))"
            guard let paths else { return print("Sent \(amount) to \(device).") }
            let more = paths.count > 5 ? ["and \(paths.count - 5) more"] : []
            return print(
                (["Received \(amount) from \(device):"] + paths.prefix(5).map(\.escapedForDisplay) + more).joined(
                    separator: "\n  "))
        }
        let fields: [(String, JSON)] = [
            ("peer", .peer(device)), ("files", .number(fileCount)), ("bytes", .number(bytes)),
            ("resumedBytes", .number(0)),
            ("skippedCount", .number(skippedCount)), ("replacedFiles", .number(0)), ("foundEarlierCopy", .bool(false)),
        ]
        emit(paths == nil ? "sent" : "received", list: fields + (paths.map { [("paths", .texts($0))] } ?? []))
    }

    /// The first of a series of updates has no copy to go to, so this is no warning.
    func reportIfNewCopy(_ result: TransferResult) {
        guard !result.foundEarlierCopy, !isJSON else { return }
        notice("No earlier copy from the same device and path was found to update, so this is a new copy.")
    }

    /// Takes a session's events, for a command that has no other use for them.
    func reportInterruptions(of session: Session, left: (Peer) async -> Void = { _ in }) async {
        async let _ = reportPaths(of: session)
        var events = session.events.makeAsyncIterator()
        while let event = try? await events.next() {
            if case .left(let peer, _) = event {
                await left(peer)
            } else {
                reportReachability(event, label: \.description)
            }
        }
    }

    func reportReachability(_ event: SessionEvent, label: (Peer) -> String) {
        // During our own Ctrl-Z, the peers are not the ones that are away.
        let isQuiet = !isJSON && isPaused
        if case .interrupted(let peer) = event, !isQuiet {
            status(
                "interrupted", ["peer": .peer(peer)],
                text: "\(label(peer)) is paused or out of reach; trying for up to 3 minutes…")
        } else if case .resumed(let peer) = event {
            status("resumed", ["peer": .peer(peer)], text: "\(label(peer)) is back.")
        }
    }
}
