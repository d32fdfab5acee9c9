import EarshotProtocol

extension Engine {
    /// Runs `body` and then `cleanUp`, and sees to it that the losses which that finds are not hidden by how `body` ended.
    ///
    /// They are thrown in place of a result or a cancellation, which a caller would take for an orderly end. Another
    /// error stays what it is, and they go to standard error.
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
            platform.warn(EarshotError(losses).message)
            throw error
        }
    }

    /// A session that was released while it was open has no call left to throw.
    func warnOfReleasedSession(_ id: SessionID) {
        spawn { [self] in
            // Releasing a session just before its node is shut down is an orderly end.
            _ = try? await perform { $0.core.pause(for: .seconds(1)) }
            guard !update({ $0.isShuttingDown }) else { return }
            platform.warn(
                "A session was released while it was open, and has ended. Keep a reference to it, or call leave() first."
            )
            try? await wait(for: .core(.roster(id)), while: { !$0.core.hasEnded(id) })
            let losses = update { $0.isScoped || $0.isShuttingDown ? [] : $0.core.takeOrphanedLosses() }
            if !losses.isEmpty { platform.warn(EarshotError(losses).message) }
        }
    }
}
