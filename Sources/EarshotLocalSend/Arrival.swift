import Dispatch
import Earshot
import EarshotHTTP
import EarshotLocking

/// The files of one offer, on their way in.
///
/// They are stored together, before the last is confirmed. The sender counts each earlier one as delivered as soon as it has
/// come, so if the rest never does, those that are whole are stored all the same.
public final class Arrival: Sendable {
    /// Unchecked because the files stay behind the lock.
    private struct State: @unchecked Sendable {
        /// By their IDs: those that have not come whole.
        var missing: [String: CheckedOffer.File]
        var open: [String: IncomingFile] = [:]
        var outcome = LocalSendOutcome()
        var bytes: Int64 = 0
        var mismatches: [String: Int] = [:]
        var lastHeard = ContinuousClock.now
        var hasEnded = false
    }

    /// One request's body.
    private struct Body: BodySink {
        let arrival: Arrival
        let id: String
        let file: IncomingFile

        func take(_ bytes: UnsafeRawBufferPointer) throws {
            do { try arrival.count(file.take(bytes)) } catch {
                arrival.end(error)
                // A sender that has more than it said might never stop.
                throw error is EarshotError ? error : CancellationError()
            }
        }

        func finish() throws { try arrival.finish(id, file) }
        func abandon() { arrival.end(EarshotError(.disconnected, "The connection was cut.")) }
    }

    private static let stallTime = Duration.seconds(60)
    /// As often as LocalSend tries a file.
    private static let mostMismatches = 3

    public let offer: LocalSendOffer
    /// The bytes so far. It ends when the transfer has.
    public let progress: AsyncStream<Int64>
    let permit: UploadPermit
    private let report: AsyncStream<Int64>.Continuation
    private let landing: Landing
    private let state: Lock<State>
    private let ended = DispatchGroup()

    init(_ checked: CheckedOffer, as offer: LocalSendOffer, into folder: String) throws {
        (self.offer, landing) = (offer, try Landing(in: folder))
        permit = UploadPermit(sessionId: Secret().text, files: checked.files.mapValues { _ in Secret().text })
        (progress, report) = AsyncStream.makeStream(bufferingPolicy: .bufferingNewest(1))
        state = Lock(State(missing: checked.files))
        ended.enter()
    }

    /// Returns when it has ended, also in a task that is cancelled.
    public var outcome: LocalSendOutcome {
        get async {
            await withCheckedContinuation { continuation in ended.notify(queue: .global()) { continuation.resume() } }
            return state.withLock(\.outcome)
        }
    }

    public func cancel() { end(later: CancellationError()) }

    func end(later error: any Error) { DispatchQueue.global().async { self.end(error) } }

    /// Runs until the transfer has ended, or this is cancelled.
    func watchForStall() async throws {
        while let deadline = state.withLock({ $0.hasEnded ? nil : $0.lastHeard + Self.stallTime }) {
            guard deadline > .now else {
                return end(later: EarshotError(.timedOut, "The sender has sent nothing for a minute."))
            }
            try await Task.sleep(until: deadline)
        }
    }

    func begin(_ id: String, length: Int64?) throws -> any BodySink {
        do {
            return try state.withLock { state in
                guard !state.hasEnded, let offered = state.missing[id], state.open[id] == nil else {
                    throw HTTPError(403, "notFound", "That file is not expected.")
                }
                guard length ?? offered.size == offered.size else { throw IncomingFile.wrongSize(offered) }
                let file = try IncomingFile(offered, in: landing)
                (state.open[id], state.lastHeard) = (file, .now)
                return Body(arrival: self, id: id, file: file)
            }
        } catch {
            if (error as? HTTPError)?.status != 403 { end(later: error) }
            throw error
        }
    }

    private func count(_ bytes: Int) {
        state.withLock { state in
            (state.bytes, state.lastHeard) = (state.bytes + Int64(bytes), .now)
            report.yield(state.bytes)
        }
    }

    private func finish(_ id: String, _ file: IncomingFile) throws {
        do {
            let (isIntact, isLast, mayRetry) = try state.withLock { state in
                guard !state.hasEnded else { throw HTTPError(403, "interrupted", "The transfer has ended.") }
                let isIntact = try file.finish()
                (state.open[id], state.lastHeard) = (nil, .now)
                if isIntact {
                    state.missing[id] = nil
                    state.outcome.fileCount += 1
                    state.outcome.byteCount += file.offered.size
                } else {
                    state.mismatches[id, default: 0] += 1
                    state.bytes -= file.offered.size
                }
                return (isIntact, state.missing.isEmpty, state.mismatches[id, default: 0] < Self.mostMismatches)
            }
            guard isIntact else {
                if !mayRetry { end(nil) }
                throw HTTPError(422, "invalidData", "Checksum mismatch")
            }
            if isLast { end(nil) }
            if isLast, let failure = state.withLock(\.outcome.failure) { throw failure }
        } catch {
            if (error as? HTTPError)?.status != 422 { end(error) }
            throw error
        }
    }

    /// Stores what is whole. It blocks, and only the first call counts.
    private func end(_ failure: (any Error)?) {
        guard let before = state.withLock({ state in exchange(&state.hasEnded, with: true) ? nil : state }) else {
            return ended.wait()
        }
        var outcome = before.outcome
        if let damaged = before.mismatches.keys.sorted().compactMap({ before.missing[$0] }).first {
            // Whether its sender has then cancelled or fallen silent, this is the cause.
            let name = damaged.path.joined(separator: "/").escapedForDisplay
            outcome.failure = EarshotError(.invalidData, "\(name) does not match its checksum.")
        } else if !before.missing.isEmpty {
            outcome.failure = (failure as? HTTPError).map { EarshotError(.invalidData, $0.message) } ?? failure
        }
        do {
            for file in before.open.values { try file.abandon() }
            if !before.missing.isEmpty { try landing.dropEmptyFolders() }
            if outcome.fileCount > 0 { outcome.paths = try landing.publish().map(\.path) }
        } catch {
            outcome = LocalSendOutcome(failure: error)
        }
        landing.discard()
        state.withLock { ($0.outcome, $0.open) = (outcome, [:]) }
        report.finish()
        ended.leave()
    }
}
