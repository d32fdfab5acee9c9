/// A value that changes: read ``current``, or iterate to get it now and after each change.
///
/// Any number of tasks may iterate. A slow one skips to the newest value, so nothing piles up. Iteration ends when the
/// task is cancelled or the value's owner has ended.
public struct Latest<Value: Equatable & Sendable>: AsyncSequence, Sendable {
    let engine: Engine
    let signal: Signal
    let read: @Sendable (EngineState) -> Value
    var hasEnded: (@Sendable (EngineState) -> Bool)?

    func ending(when hasEnded: @escaping @Sendable (EngineState) -> Bool) -> Latest {
        Latest(engine: engine, signal: signal, read: read, hasEnded: hasEnded)
    }

    /// The value at this moment.
    public var current: Value { engine.update { read($0) } }

    public func makeAsyncIterator() -> Iterator { Iterator(source: self) }

    public struct Iterator: AsyncIteratorProtocol {
        let source: Latest
        var last: Value?

        public mutating func next(isolation actor: isolated (any Actor)?) async -> Value? {
            guard !Task.isCancelled else { return nil }
            let value = try? await source.engine.wait(for: source.signal) { [source, last] state -> Value? in
                let value = source.read(state)
                if value != last { return value }
                if source.hasEnded?(state) == true { throw EarshotError.closed }
                return nil
            }
            if value != nil { last = value }
            return value
        }
    }
}
