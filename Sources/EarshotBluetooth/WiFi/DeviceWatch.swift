import Earshot
import EarshotBus
import EarshotLocking

/// What NetworkManager's signals have said of one device, and a way to wait for the next.
final class DeviceWatch: Sendable {
    private struct State {
        var owner = ""
        var failure: UInt32?
        var takeovers = 0
        var waiters: [Int: AsyncStream<Void>.Continuation] = [:]
        var lastWaiter = 0
    }

    /// The `NMDeviceStateReason` for a network that makes way for another.
    private static let newActivation: UInt32 = 60
    /// A profile's state follows its device's by a moment, with no signal of the device's.
    private static let longestWait = Duration.milliseconds(500)

    private let state = Lock(State())

    /// The `NMDeviceStateReason` of the last failure.
    var failure: UInt32? { state.withLock(\.failure) }
    /// How often one network has made way for another.
    var takeovers: Int { state.withLock(\.takeovers) }

    func trust(_ owner: String) { state.withLock { $0.owner = owner } }

    func received(_ signal: BusMessage?) {
        state.withLock { state in
            if let signal, signal.sender == state.owner, signal.member == "StateChanged" {
                let (new, reason) = (signal[0].number, signal[2].number)
                if new == WiFiDevice.State.failed { state.failure = reason }
                if new == WiFiDevice.State.deactivating, reason == Self.newActivation { state.takeovers += 1 }
            }
            for waiter in state.waiters.values { waiter.yield() }
        }
    }

    /// Asks `look` now and at each change, until it gives something. Nil if the time runs out.
    func wait<Value>(atMost limit: Duration? = nil, for look: () async throws -> Value?) async throws -> Value? {
        let (changes, change) = AsyncStream<Void>.makeStream(bufferingPolicy: .bufferingNewest(1))
        let number = state.withLock { state in
            state.lastWaiter += 1
            state.waiters[state.lastWaiter] = change
            return state.lastWaiter
        }
        let ticker = Task {
            repeat { change.yield() } while (try? await Task.sleep(for: Self.longestWait)) != nil
        }
        defer {
            ticker.cancel()
            state.withLock { $0.waiters[number] = nil }
        }
        let deadline = limit.map { ContinuousClock.now + $0 }
        for await _ in changes {
            if let value = try await look() { return value }
            if let deadline, .now >= deadline { return nil }
        }
        throw CancellationError()
    }
}
