internal import EarshotLocking

/// The bounded buffer between an app's thread, which may block, and the task that serves the network. It also keeps the
/// stream's status and posts its events, since Foundation on Linux does neither.
///
/// Unchecked because the condition guards all of it.
final class StreamBuffer: @unchecked Sendable {
    private static let capacity = 256 << 10

    private let appWrites: Bool
    private let condition = NSCondition()
    private var bytes: ArraySlice<UInt8> = []
    private var isOpened = false
    private var isClosed = false
    /// Set when the network's side is over: with an error, or with none at a normal end.
    private var ending: (any Error)??
    private var networkWaiter: CheckedContinuation<Void, Never>?
    private var runLoops: [(loop: RunLoop, mode: RunLoop.Mode, keepAlive: Timer)] = []
    private var owner = Weak<Stream>()
    /// A run loop keeps its streams alive on Apple's systems, and apps that store none rely on it. It has a lock of its
    /// own, since letting go of the stream may close it.
    private let whileScheduled = Lock<Stream?>(nil)
    private var told: Stream.Event = []
    private var isPostPending = false

    init(appWrites: Bool) { self.appWrites = appWrites }

    // MARK: The app's side

    func attach(_ stream: Stream) { change { owner = Weak(stream) } }

    var status: Stream.Status { condition.withLock { currentStatus } }
    var error: (any Error)? { condition.withLock { currentStatus == .error ? ending ?? nil : nil } }
    /// Whether a read or a write would return at once.
    var isReady: Bool { condition.withLock { currentStatus == .open && isReadyWhileOpen } }

    func open() { change { isOpened = true } }

    func close() {
        defer { whileScheduled.withLock { $0.take() } }
        change {
            isClosed = true
            if !appWrites { bytes = [] }
            for entry in exchange(&runLoops, with: []) { Self.stop(entry.keepAlive, on: entry.loop, entry.mode) }
        }
    }

    /// Blocks until there is something, as Foundation's streams do. Gives 0 at the end and -1 after an error.
    func read(into buffer: UnsafeMutableBufferPointer<UInt8>) -> Int {
        change {
            waitUntilReady()
            guard currentStatus == .open else { return currentStatus == .atEnd ? 0 : -1 }
            let count = buffer.update(fromContentsOf: bytes.prefix(buffer.count))
            bytes = bytes.dropFirst(count)
            told.remove(.hasBytesAvailable)
            return count
        }
    }

    /// Blocks until there is room, and takes what fits.
    func write(_ buffer: UnsafeBufferPointer<UInt8>) -> Int {
        change {
            waitUntilReady()
            guard currentStatus == .open else { return -1 }
            let fitting = buffer.prefix(Self.capacity - bytes.count)
            bytes += fitting
            told.remove(.hasSpaceAvailable)
            return fitting.count
        }
    }

    func schedule(in loop: RunLoop, mode: RunLoop.Mode) {
        if let stream = condition.withLock({ isClosed ? nil : owner.value }) { whileScheduled.withLock { $0 = stream } }
        change {
            guard !isClosed, !runLoops.contains(where: { $0.loop === loop && $0.mode == mode }) else { return }
            // A run loop with nothing in it returns at once.
            let keepAlive = Timer(fire: .distantFuture, interval: 0, repeats: false) { _ in }
            loop.add(keepAlive, forMode: mode)
            runLoops.append((loop, mode, keepAlive))
            isPostPending = false
        }
    }

    func remove(from loop: RunLoop, mode: RunLoop.Mode) {
        defer { whileScheduled.withLock { $0.take() } }
        change {
            guard let index = runLoops.firstIndex(where: { $0.loop === loop && $0.mode == mode }) else { return }
            Self.stop(runLoops.remove(at: index).keepAlive, on: loop, mode)
        }
    }

    // MARK: The network's side

    /// Nil once the app has closed the stream and all is taken, or after an error.
    func takeForNetwork() async -> [UInt8]? {
        await waitOnNetworkSide { !bytes.isEmpty || isClosed || ending != nil }
        return change { bytes.isEmpty || ending != nil ? nil : Array(exchange(&bytes, with: [])) }
    }

    func putFromNetwork(_ more: [UInt8]) async {
        await waitOnNetworkSide { bytes.count < Self.capacity || isClosed }
        change { if !isClosed { bytes = (bytes.isEmpty ? more : Array(bytes) + more)[...] } }
    }

    func end(with error: (any Error)?) { change { ending = ending ?? .some(error) } }

    private func waitOnNetworkSide(until isReady: () -> Bool) async {
        while !condition.withLock(isReady) {
            await withCheckedContinuation { waiter in
                condition.withLock { if isReady() { waiter.resume() } else { networkWaiter = waiter } }
            }
        }
    }

    // MARK: Under the lock

    /// A reader gets all that arrived before it learns of the end, or of an error.
    private var currentStatus: Stream.Status {
        if isClosed { return .closed }
        guard isOpened else { return .notOpen }
        guard let ending, appWrites || bytes.isEmpty else { return .open }
        return ending == nil ? .atEnd : .error
    }

    private var isReadyWhileOpen: Bool { appWrites ? bytes.count < Self.capacity : !bytes.isEmpty }

    private func waitUntilReady() {
        while currentStatus == .open, !isReadyWhileOpen { condition.wait() }
    }

    private var nextEvent: Stream.Event? {
        let due: Stream.Event? =
            switch currentStatus {
            case .notOpen, .closed: nil
            case _ where !told.contains(.openCompleted): .openCompleted
            case .atEnd: .endEncountered
            case .error: .errorOccurred
            default: isReadyWhileOpen ? (appWrites ? .hasSpaceAvailable : .hasBytesAvailable) : nil
            }
        return due.flatMap { told.contains($0) ? nil : $0 }
    }

    private func change<Result>(_ body: () -> Result) -> Result {
        let (result, waiter) = condition.withLock {
            let result = body()
            condition.broadcast()
            if !isPostPending, nextEvent != nil, !runLoops.isEmpty {
                isPostPending = true
                // `RunLoop.perform` does not wake a loop that sleeps. A timer does.
                for entry in runLoops {
                    entry.loop.add(
                        Timer(timeInterval: 0, repeats: false) { _ in self.postEvent() }, forMode: entry.mode)
                }
            }
            return (result, networkWaiter.take())
        }
        waiter?.resume()
        return result
    }

    private func postEvent() {
        let (event, owner) = change {
            isPostPending = false
            let event = runLoops.contains { $0.loop === RunLoop.current } ? nextEvent : nil
            told.formUnion(event ?? [])
            return (event, self.owner)
        }
        if let event, let stream = owner.value { stream.delegate?.stream(stream, handle: event) }
    }

    /// On the loop's own thread, which also wakes it to see that it is empty.
    private static func stop(_ timer: Timer, on loop: RunLoop, _ mode: RunLoop.Mode) {
        guard loop !== RunLoop.current else { return timer.invalidate() }
        let timer = Unchecked(timer)
        loop.add(Timer(timeInterval: 0, repeats: false) { _ in timer.value.invalidate() }, forMode: mode)
    }
}
