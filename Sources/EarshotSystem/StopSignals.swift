internal import CEarshotUV
import Dispatch
import EarshotLibC
import EarshotLocking

/// SIGTERM and SIGINT, caught only while something waits for them.
package enum StopSignals {
    private struct State {
        var waiters: [Int: AsyncStream<Void>.Continuation] = [:]
        var lastSerial = 0
        var earlierActions: [(signal: Int32, action: sigaction)] = []
    }

    private static let state = Lock(State())

    /// A handler may do little more than write to a pipe. Both ends last as long as the process.
    private nonisolated(unsafe) static let pipe: (writingEnd: Int32, source: any DispatchSourceRead) = {
        var ends: [Int32] = [-1, -1]
        uv_pipe(&ends, Int32(UV_NONBLOCK_PIPE.rawValue), Int32(UV_NONBLOCK_PIPE.rawValue))
        let source = DispatchSource.makeReadSource(fileDescriptor: ends[0], queue: .global())
        source.setEventHandler { [readingEnd = ends[0]] in
            var byte: UInt8 = 0
            guard read(readingEnd, &byte, 1) == 1 else { return }
            for waiter in state.withLock(\.waiters).values { waiter.finish() }
        }
        source.activate()
        return (ends[1], source)
    }()

    /// Ends at the first of them. Once no such stream is left, they do what they did before.
    package static func watch() -> AsyncStream<Void> {
        let (stream, waiter) = AsyncStream<Void>.makeStream()
        _ = pipe
        let serial = state.withLock { state in
            if state.waiters.isEmpty { state.earlierActions = [SIGTERM, SIGINT].map { ($0, install(for: $0)) } }
            state.lastSerial += 1
            state.waiters[state.lastSerial] = waiter
            return state.lastSerial
        }
        waiter.onTermination = { _ in
            state.withLock { state in
                state.waiters[serial] = nil
                guard state.waiters.isEmpty else { return }
                for var earlier in state.earlierActions { sigaction(earlier.signal, &earlier.action, nil) }
            }
        }
        return stream
    }

    private static func install(for signal: Int32) -> sigaction {
        var (action, earlier) = (sigaction(), sigaction())
        action.sa_flags = SA_RESTART
        action.setHandler { _ in
            let code = errno
            var byte: UInt8 = 0
            write(StopSignals.pipe.writingEnd, &byte, 1)
            errno = code
        }
        sigaction(signal, &action, &earlier)
        return earlier
    }
}
