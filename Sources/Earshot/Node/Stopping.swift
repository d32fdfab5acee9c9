import EarshotSystem

/// Runs `body` until it ends or the process gets SIGTERM or SIGINT. A signal cancels it, and this then returns normally.
///
/// Call it inside `withSession`, which goes on to deliver what is queued and say goodbye. A second signal does what it
/// did before, which by default ends the process at once. Cancelling reaches `body`.
/// - Throws: What `body` throws, but for the `CancellationError` that a signal has caused.
public func untilStopSignal(@_inheritActorContext _ body: sending @escaping @isolated(any) () async throws -> Void)
    async throws
{
    let signal = StopSignals.watch()
    let work = Task(operation: body)
    let watcher = Task {
        for await _ in signal {}
        work.cancel()
    }
    defer { watcher.cancel() }
    try await withTaskCancellationHandler {
        do { try await work.value } catch is CancellationError where work.isCancelled { try Task.checkCancellation() }
    } onCancel: {
        work.cancel()
    }
}

/// Returns when the process gets SIGTERM or SIGINT, for a service whose handlers do all its work.
///
/// Cancelling ends the wait.
public func waitForStopSignal() async { for await _ in StopSignals.watch() {} }
