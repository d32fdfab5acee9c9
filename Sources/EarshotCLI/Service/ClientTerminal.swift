import Dispatch
import EarshotLocking
import Synchronization

/// A client's input and line editor, as its command in the service uses them.
final class ClientTerminal: Editor {
    let lines: AsyncStream<String>
    private let typed: AsyncStream<String>.Continuation
    private let connection: LocalConnection
    private let block = Lock<[UInt8]>([])
    private let blockHasCome = DispatchSemaphore(value: 0)
    private let isInputLeft = Atomic(false)
    private let shown = Lock<[LineEditor.StatusLine]>([])

    init(_ connection: LocalConnection) {
        self.connection = connection
        (lines, typed) = AsyncStream.makeStream()
    }

    func console(_ facts: Console.Facts) -> Console {
        let hasMore = { @Sendable [self] in isInputLeft.load(ordering: .relaxed) }
        let input = Input(hasMore: hasMore) { [self] in
            connection.send(ServiceMessage.read)
            blockHasCome.wait()
            return block.withLock { exchange(&$0, with: []) }
        }
        return Console(
            facts: facts, input: input, isAttached: true,
            openEditor: { [self] in
                guard facts.canEdit else { return nil }
                connection.send(ServiceMessage.openEditor)
                return self
            }, openBrowser: { [connection] in connection.send(ServiceMessage.openBrowser($0)) })
    }

    /// Takes what the client says, until it has gone or this is cancelled.
    func follow(interrupt: () -> Void) async {
        while let message = try? await connection.receive(ClientMessage.self) {
            switch message {
            case .input(let bytes):
                block.withLock { $0 = Array(bytes) }
                blockHasCome.signal()
            case .typed(let line?): typed.yield(line)
            case .typed(nil): typed.finish()
            case .interrupt(let hasUnread):
                isInputLeft.store(hasUnread, ordering: .relaxed)
                interrupt()
            }
        }
        // First, so that a client that was killed does not pass for one whose input has ended.
        interrupt()
        typed.finish()
        blockHasCome.signal()
    }

    func setStatus(_ lines: [LineEditor.StatusLine]) {
        if shown.withLock({ exchange(&$0, with: lines) }) != lines { connection.send(ServiceMessage.status(lines)) }
    }

    func setNames(_ names: [String]) { connection.send(ServiceMessage.names(names)) }

    func close() { connection.send(ServiceMessage.closeEditor) }
}
