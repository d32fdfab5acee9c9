import EarshotLocking
import Observation

/// Tells observers and waiting tasks that something has changed. Raise it with no lock held, since observers run at once.
final class Signal: Observable, Sendable {
    private struct State {
        var version = 0
        var lastListener = 0
        var listeners: [(serial: Int, stream: AsyncStream<Void>.Continuation)] = []
        var hasEnded = false
    }

    private let registrar = ObservationRegistrar()
    private let state = Lock(State())

    /// It grows with each change.
    var version: Int { state.withLock(\.version) }

    func noteAccess() { registrar.access(self, keyPath: \.version) }

    func raise() {
        let listeners = state.withLock { state in
            state.version += 1
            return state.listeners
        }
        registrar.withMutation(of: self, keyPath: \.version) {}
        for listener in listeners { listener.stream.yield() }
    }

    /// Yields at once, and then after each change.
    func changes() -> AsyncStream<Void> {
        let (changes, stream) = AsyncStream<Void>.makeStream(bufferingPolicy: .bufferingNewest(1))
        let (serial, hasEnded) = state.withLock { state in
            state.lastListener += 1
            state.listeners.append((state.lastListener, stream))
            return (state.lastListener, state.hasEnded)
        }
        stream.onTermination = { [state] _ in state.withLock { $0.listeners.removeAll { $0.serial == serial } } }
        stream.yield()
        if hasEnded { stream.finish() }
        return changes
    }

    func end() {
        let listeners = state.withLock { state in
            state.hasEnded = true
            return state.listeners
        }
        for listener in listeners { listener.stream.finish() }
    }
}

/// What was worked out from a signal's subject, kept until that changes.
final class Cached<Value: Sendable>: Sendable {
    private let kept = Lock<(version: Int, value: Value)?>(nil)

    func value(for signal: Signal, make: () -> Value) -> Value {
        let version = signal.version
        if let kept = kept.withLock(\.self), kept.version == version { return kept.value }
        let value = make()
        kept.withLock { $0 = (version, value) }
        return value
    }
}
