/// Makes changes that take a while one after the other, such as switching a listener on and off.
@MainActor
public final class Turns {
    private var last: Task<Void, any Error>?

    public init() {}

    /// Cancelling does not stop the change.
    public func take(_ change: @escaping @MainActor () async throws -> Void) async throws {
        let turn = Task { [earlier = last] in
            _ = await earlier?.result
            try await change()
        }
        last = turn
        try await turn.value
    }
}
