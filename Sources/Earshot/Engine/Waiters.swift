import EarshotProtocol

/// Something that tasks wait on.
enum Signal: Hashable {
    case core(Topic)
    /// Paired devices, addresses, visibility or the node's phase.
    case node
    case transferEnded
    case handlersEnded
    /// A session's roster, or its members' introductions.
    case group(SessionID)
    /// Anything that a user interface shows.
    case overview
}

/// The tasks that wait for a ``Signal``, as on a condition variable.
///
/// A task enlists as it checks and parks a moment later, so a signal in between is not lost.
final class Waiters {
    typealias Continuation = UnsafeContinuation<Void, Never>

    private var waiting: [Signal: [(ticket: Int, task: Continuation?)]] = [:]
    private var lastTicket = 0
    private var woken: [Continuation] = []

    var hasWoken: Bool { !woken.isEmpty }

    /// Resume them only once the lock is released.
    func takeWoken() -> [Continuation] { exchange(&woken, with: []) }

    func enlist(for signal: Signal) -> Int {
        lastTicket += 1
        waiting[signal, default: []].append((lastTicket, nil))
        return lastTicket
    }

    func park(_ task: Continuation, ticket: Int, for signal: Signal) {
        guard let index = waiting[signal]?.lastIndex(where: { $0.ticket == ticket }) else { return woken.append(task) }
        waiting[signal]?[index].task = task
    }

    func wake(ticket: Int, waitingFor signal: Signal) {
        guard let index = waiting[signal]?.lastIndex(where: { $0.ticket == ticket }) else { return }
        if let task = waiting[signal]?.remove(at: index).task { woken.append(task) }
        if waiting[signal]?.isEmpty == true { waiting[signal] = nil }
    }

    func raise(_ signal: Signal) {
        for entry in waiting.removeValue(forKey: signal) ?? [] {
            if let task = entry.task { woken.append(task) }
        }
        switch signal {
        case .core(.roster(let session)):
            raise(.overview)
            raise(.group(session))
        case .core(.introductions(let session)): raise(.group(session))
        case .node, .core(.decisions): raise(.overview)
        default: break
        }
    }

    func wakeAll() {
        woken += exchange(&waiting, with: [:]).values.joined().sorted { $0.ticket < $1.ticket }.compactMap(\.task)
    }
}
