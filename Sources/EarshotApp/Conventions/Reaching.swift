import Earshot

/// Calls `action` with each of a device's listeners in turn, until one is neither dead nor false.
public func reach<Result>(
    _ listeners: [any Dialable], until deadline: ContinuousClock.Instant? = nil,
    _ action: (any Dialable) async throws -> Result
) async throws -> Result {
    var firstError: EarshotError?
    for listener in listeners {
        do {
            return try await action(listener)
        } catch let error as EarshotError where [.unreachable, .wrongIdentity, .notListening].contains(error.code) {
            firstError = firstError ?? error
            if let deadline, ContinuousClock.now >= deadline { break }
        }
    }
    throw firstError ?? EarshotError(.unreachable, "The device has no address that can be dialled.")
}
