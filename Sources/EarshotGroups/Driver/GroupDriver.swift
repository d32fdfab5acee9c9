import Earshot
import EarshotLocking

/// Puts a ``GroupState`` behind a lock, writes what it has to say, keeps its time, and tells the app what has changed.
final class GroupDriver: Sendable {
    private struct Guarded {
        var state: GroupState
        /// In the order of linking, so that a simulation repeats.
        var writers: [StreamFrameWriter] = []
        var signals: [(subject: GroupState.Subject, signal: Signal)] = []
        var alarm: Duration?
        var hasEnded = false
    }

    private let session: Session
    private let node: Node
    private let guarded: Lock<Guarded>

    init(_ session: Session, keepsMaps: Bool) {
        (self.session, node) = (session, session.node)
        guarded = Lock(Guarded(state: GroupState(me: node.peer, now: node.clock.now.offset, keepsMaps: keepsMaps)))
        change { _, _ in }
    }

    func read<Value>(_ body: (GroupState) -> Value) -> Value { guarded.withLock { body($0.state) } }

    func readClock() -> (time: Duration, error: Duration?) {
        guarded.withLock { $0.state.clock.read(at: node.clock.now.offset) }
    }

    func signal(for subject: GroupState.Subject) -> Signal {
        guarded.withLock { guarded in
            if let known = guarded.signals.first(where: { $0.subject == subject }) { return known.signal }
            let signal = Signal()
            if guarded.hasEnded { signal.end() }
            guarded.signals.append((subject, signal))
            return signal
        }
    }

    /// For the app's writes, which must not pass for done once nobody can hear of them.
    func write(_ body: (inout GroupState) throws -> Void) throws {
        try update { guarded, _ in
            guard !guarded.hasEnded else { throw EarshotError.sessionEnded }
            try body(&guarded.state)
        }
    }

    func change(_ body: (inout GroupState, _ now: Duration) -> Void) { update { body(&$0.state, $1) } }

    /// Gives the members.
    @discardableResult
    func followMembers() -> Set<Peer> {
        var members: Set<Peer> = []
        // Read under the lock, so that an older list never replaces a newer.
        change { state, now in
            let states = session.states.current.filter { $1 == .connected || $1 == .interrupted }
            members = Set(states.keys)
            state.setMembers(members, interrupted: Set(states.filter { $1 == .interrupted }.keys), now: now)
        }
        return members
    }

    /// Whether every member that is connected has been given all our writes.
    var hasSentAll: Bool {
        guarded.withLock { guarded in
            guarded.state.hasToldAll
                && guarded.writers.allSatisfy { $0.hasRoom || guarded.state.interrupted.contains($0.stream.peer) }
        }
    }

    func link(over writer: StreamFrameWriter) {
        update { guarded, now in
            guarded.writers.removeAll { $0.stream.peer == writer.stream.peer }
            guarded.writers.append(writer)
            guarded.state.add(writer.stream.peer, now: now)
        }
    }

    /// It does nothing for a stream that a later one has replaced. Nor does the next.
    func receive(_ record: Record, over writer: StreamFrameWriter) {
        update { guarded, now in
            guard guarded.writers.contains(where: { $0 === writer }) else { return }
            guarded.state.receive(record, from: writer.stream.peer, now: now)
        }
    }

    func unlink(_ writer: StreamFrameWriter) {
        update { guarded, _ in
            guard let index = guarded.writers.firstIndex(where: { $0 === writer }) else { return }
            guarded.state.remove(guarded.writers.remove(at: index).stream.peer)
        }
    }

    func end() {
        let signals = guarded.withLock { guarded in
            guarded.hasEnded = true
            return guarded.signals
        }
        for (_, signal) in signals { signal.end() }
    }

    private func update(_ body: (inout Guarded, _ now: Duration) throws -> Void) rethrows {
        let (signals, problems) = try guarded.withLock { guarded in
            let now = node.clock.now
            try body(&guarded, now.offset)
            guard !guarded.hasEnded else { return ([Signal](), [String]()) }
            guarded.state.settle(now: now.offset, wallTime: node.clock.wallTime)
            flush(&guarded, now: now.offset)
            setAlarm(&guarded, now: now)
            let changes = exchange(&guarded.state.changes, with: [])
            return (
                guarded.signals.filter { changes.contains($0.subject) }.map(\.signal),
                exchange(&guarded.state.problems, with: [])
            )
        }
        for signal in signals { signal.raise() }
        for problem in problems { node.log(.error, problem) }
    }

    private func flush(_ guarded: inout Guarded, now: Duration) {
        for writer in guarded.writers {
            while writer.hasRoom,
                let record = guarded.state.nextRecord(for: writer.stream.peer, now: now)
            {
                // It has nothing but numbers, texts and bytes, which always encode.
                if let json = try? Record.json(of: record) { writer.write(frame: Framing.frame(Array(json))) }
            }
        }
    }

    /// One that has become too late rings all the same, and finds nothing due.
    private func setAlarm(_ guarded: inout Guarded, now: NodeClock.Instant) {
        guard let deadline = guarded.state.deadline, guarded.alarm.map({ deadline < $0 }) ?? true else { return }
        guarded.alarm = deadline
        Task.detached { [weak self, clock = node.clock] in
            guard (try? await clock.sleep(until: now.advanced(by: deadline - now.offset))) != nil else { return }
            self?.update { guarded, _ in if guarded.alarm == deadline { guarded.alarm = nil } }
        }
    }
}
