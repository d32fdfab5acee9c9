/// A value that changes. Reading ``current`` is observable, and iterating gives it now and after each change.
///
/// Any number of tasks may iterate. A slow one skips to the newest value. Iteration ends with the task or the session.
public struct Live<Value: Sendable>: AsyncSequence, Sendable {
    let signal: Signal
    let read: @Sendable () -> Value

    public var current: Value {
        signal.noteAccess()
        return read()
    }

    public func makeAsyncIterator() -> Iterator {
        Iterator(source: self, changes: signal.changes().makeAsyncIterator())
    }

    public struct Iterator: AsyncIteratorProtocol {
        let source: Live
        var changes: AsyncStream<Void>.Iterator

        public mutating func next(isolation actor: isolated (any Actor)?) async -> Value? {
            await changes.next(isolation: actor).map(source.read)
        }
    }
}
