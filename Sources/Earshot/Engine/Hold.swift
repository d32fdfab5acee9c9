import Synchronization

/// A subscription: counted in when it is made, and counted out once, when it is released or dropped.
final class Hold: Sendable {
    let engine: Engine
    private let count: @Sendable (inout EngineState, _ change: Int) -> Void
    private let released = Atomic(false)

    init(_ engine: Engine, count: @escaping @Sendable (inout EngineState, _ change: Int) -> Void) {
        self.engine = engine
        self.count = count
        engine.update { count(&$0, 1) }
    }

    deinit { release() }

    var isReleased: Bool { released.load(ordering: .acquiring) }

    func release() {
        guard !released.exchange(true, ordering: .acquiringAndReleasing) else { return }
        engine.update { count(&$0, -1) }
    }
}

/// How many holds each key has.
struct Counts<Key: Hashable> {
    private var counts: [Key: Int] = [:]

    var keys: some Collection<Key> { counts.keys }

    /// Says whether the key has any now.
    @discardableResult
    mutating func add(_ key: Key, _ change: Int) -> Bool {
        let count = counts[key, default: 0] + change
        counts[key] = count > 0 ? count : nil
        return count > 0
    }
}
