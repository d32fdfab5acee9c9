import EarshotLocking
import EarshotPOSIX

/// A connection to a bus for async code, on a loop of its own. It lives until `close()`.
///
/// Unchecked because `bus` and `waiting` are touched only on that loop.
package final class AsyncBus: @unchecked Sendable {
    private typealias Reply = AsyncThrowingStream<BusMessage, any Error>.Continuation

    private let loop: EventLoop
    private var bus: Bus?
    private var waiting: [Int: Reply] = [:]
    private var lastCall = 0

    /// `onSignal` is called on the loop, and with nil if the bus goes away.
    package static func open(_ kind: Bus.Kind = .system, onSignal: @escaping @Sendable (BusMessage?) -> Void)
        async throws -> AsyncBus
    {
        let opened = AsyncBus(loop: try EventLoop())
        try await handOver(to: opened.loop.submit) { try opened.connect(kind, onSignal) }
        return opened
    }

    private init(loop: EventLoop) { self.loop = loop }

    /// Cancelling stops the wait, and not the call.
    @discardableResult
    package func call(_ call: BusCall, timeout: Duration = .seconds(25)) async throws -> BusMessage {
        try Task.checkCancellation()
        let (replies, reply) = AsyncThrowingStream<BusMessage, any Error>.makeStream()
        loop.submit { [self] in
            guard let bus else { return reply.finish(throwing: BusError.disconnected) }
            lastCall += 1
            waiting[lastCall] = reply
            bus.call(call, timeout: timeout) { [self, number = lastCall] result in
                waiting.removeValue(forKey: number)?.yield(with: result.mapError { $0 })
            }
        }
        for try await message in replies { return message }
        throw CancellationError()
    }

    package func close() { loop.submit { self.end() } }

    private func connect(_ kind: Bus.Kind, _ onSignal: @escaping @Sendable (BusMessage?) -> Void) throws {
        do { bus = try Bus(kind, on: loop) } catch {
            loop.stop()
            throw error
        }
        bus?.onSignal = onSignal
        bus?.onLoss = { [self] in
            end()
            onSignal(nil)
        }
    }

    private func end() {
        guard let bus = bus.take() else { return }
        bus.close()
        for reply in exchange(&waiting, with: [:]).values { reply.finish(throwing: BusError.disconnected) }
        loop.stop()
    }
}
