import EarshotProtocol

extension Engine {
    /// Runs `body` and then `cleanUp`, and sees to it that the losses which that finds are not hidden by how `body` ended.
    ///
    /// They are thrown in place of a result or a cancellation, which a caller would take for an orderly end. Another
    /// error stays what it is, and they go to the log.
    func reportingLosses<Value>(after body: () async throws -> Value, foundBy cleanUp: () async -> [Failure])
        async throws -> Value
    {
        let result: Result<Value, any Error>
        do { result = .success(try await body()) } catch { result = .failure(error) }
        let losses = await cleanUp()
        guard !losses.isEmpty else { return try result.get() }
        switch result {
        case .success: throw EarshotError(losses)
        case .failure(let error as CancellationError): throw EarshotError(losses, cause: error)
        case .failure(let error):
            await log(losses: losses)
            throw error
        }
    }

    /// A session that was released while it was open has no call left to throw.
    func warnOfReleasedSession(_ id: SessionID) {
        spawn { [self] in
            // Releasing a session just before its node is shut down is an orderly end.
            _ = try? await perform { $0.core.pause(for: .seconds(1)) }
            guard !update({ $0.lifetime.isShuttingDown }) else { return }
            let advice = "Keep a reference to it, or call leave() first."
            update { $0.core.log(.error, "A session was released while it was open, and has ended. \(advice)") }
            try? await wait(for: .core(.roster(id)), while: { !$0.core.hasEnded(id) })
            await log(
                losses: update {
                    $0.lifetime.isScoped || $0.lifetime.isShuttingDown ? [] : $0.core.takeOrphanedLosses()
                })
        }
    }
}
