import Dispatch
import Earshot
import EarshotLibC
import EarshotLocking

/// Turns Ctrl-C and `kill` into cancellation, and Ctrl-Z and `fg` into the node's suspension and return.
final class Signals: Sendable {
    private struct State {
        var node: Node?
        var interruptions = 0
        var isStopping = false
    }

    private let state = Lock(State())
    private let output: Output

    init(output: Output) { self.output = output }

    func follow(_ node: Node) { state.withLock { $0.node = node } }

    /// The first interruption cancels `work`, which then says its goodbyes. A second one does not wait for that.
    func whileInterruptible(_ work: @escaping @Sendable () async throws -> Void) async throws {
        signal(SIGPIPE, SIG_IGN)
        let (interruptions, interrupt) = AsyncStream<Void>.makeStream()
        // Under nohup, SIGHUP is ignored and must stay so.
        let ignoresHangUp = unsafeBitCast(signal(SIGHUP, SIG_IGN), to: Int.self) == unsafeBitCast(SIG_IGN, to: Int.self)
        var sources = ([SIGINT, SIGTERM] + (ignoresHangUp ? [] : [SIGHUP])).map { number in
            watch(number) { [self] in
                if state.withLock({ exchange(&$0.interruptions, with: 1) }) > 0 { _exit(1) }
                output.editor?.close()
                interrupt.finish()
            }
        }
        sources.append(watch(SIGTSTP) { [self] in stop() })
        sources.append(watch(SIGCONT) { [self] in state.withLock { $0.isStopping = false } })
        defer { for source in sources { source.cancel() } }
        output.whenResultsCannotBeWritten { interrupt.finish() }

        let task = Task { try await work() }
        Task {
            for await _ in interruptions {}
            // A job that is killed while it is stopped needs its sockets back to say goodbye.
            try? await state.withLock(\.node)?.resume()
            task.cancel()
        }
        try await task.value
    }

    private func watch(_ number: Int32, _ handler: @escaping @Sendable () -> Void) -> any DispatchSourceSignal {
        signal(number, SIG_IGN)
        let source = DispatchSource.makeSignalSource(signal: number, queue: .global())
        source.setEventHandler(handler: handler)
        source.activate()
        return source
    }

    private func stop() {
        let (node, wasStopping) = state.withLock { ($0.node, exchange(&$0.isStopping, with: true)) }
        guard !wasStopping else { return }
        Task {
            output.isPaused = true
            await node?.suspend()
            // A SIGCONT that came meanwhile has called the stop off. Otherwise, raise returns after `fg`.
            if state.withLock(\.isStopping) { raise(SIGSTOP) }
            state.withLock { $0.isStopping = false }
            output.isPaused = false
            do { try await node?.resume() } catch {
                output.editor?.close()
                output.error(CommandError(error))
                exit(1)
            }
        }
    }
}
