internal import EarshotLocking

/// The bounded buffer between an app's thread, which may block, and the task that serves the network. It also keeps the
/// stream's status and posts its events, since Foundation on Linux does neither.
///
/// Unchecked because the condition guards all of it.
final class StreamBuffer: @unchecked Sendable {
    /// With this much waiting, a writer has no space and a reader's bytes stay with the network.
    private static let capacity = 256 << 10
    /// A write may go beyond the capacity by this much, so that it need not block. Its reader may be on its own thread.
    private static let largestPart = 64 << 20

    private let appWrites: Bool
    private let condition = NSCondition()
    private var bytes: ArraySlice<UInt8> = []
    private var isOpened = false
    private var isClosed = false
    /// Set when the network's side is over: with an error, or with none at a normal end.
    private var ending: (any Error)??
    /// Set when the network's side will take no more than what has been written.
    private var refusal: (any Error)?
    private var networkWaiter: CheckedContinuation<Void, Never>?
    private var runLoops: [RunLoopPlace] = []
    private var owner = Weak<Stream>()
    /// A run loop keeps its streams alive on Apple's systems, and apps that store none rely on it. It has a lock of its
    /// own, since letting go of the stream may close it.
    private let whileScheduled = Lock<Stream?>(nil)
    private var told: Stream.Event = []

    init(appWrites: Bool) { self.appWrites = appWrites }

    // MARK: The app's side

    func attach(_ stream: Stream) { change { owner = Weak(stream) } }

    var status: Stream.Status { condition.withLock { currentStatus } }
    var error: (any Error)? { condition.withLock { currentStatus == .error ? refusal ?? ending ?? nil : nil } }
    /// Whether a read or a write would return at once.
    var isReady: Bool { condition.withLock { currentStatus == .open && isReadyWhileOpen } }

    func open() { change { isOpened = true } }

    func close() {
        defer { whileScheduled.withLock { $0.take() } }
        change {
            isClosed = true
            if !appWrites { bytes = [] }
            for place in exchange(&runLoops, with: []) { place.leave() }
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

    /// Blocks until there is room, and takes all, since apps ignore the count. Gives -1 if the stream ends first.
    func write(_ buffer: UnsafeBufferPointer<UInt8>) -> Int {
        var rest = buffer[...]
        repeat {
            let isTaken = change {
                waitUntilReady()
                guard currentStatus == .open else { return false }
                bytes += UnsafeBufferPointer(rebasing: rest.prefix(Self.largestPart))
                told.remove(.hasSpaceAvailable)
                return true
            }
            guard isTaken else { return -1 }
            rest = rest.dropFirst(Self.largestPart)
        } while !rest.isEmpty
        return buffer.count
    }

    func schedule(in loop: RunLoop, mode: RunLoop.Mode) {
        if let stream = condition.withLock({ isClosed ? nil : owner.value }) { whileScheduled.withLock { $0 = stream } }
        change {
            guard !isClosed, !runLoops.contains(where: { $0.loop === loop && $0.mode == mode }) else { return }
            runLoops.append(RunLoopPlace(loop: loop, mode: mode))
        }
    }

    func remove(from loop: RunLoop, mode: RunLoop.Mode) {
        defer { whileScheduled.withLock { $0.take() } }
        change {
            guard let index = runLoops.firstIndex(where: { $0.loop === loop && $0.mode == mode }) else { return }
            runLoops.remove(at: index).leave()
        }
    }

    // MARK: The network's side

    /// Nil once all is taken and no more can come, or after an error.
    func takeForNetwork() async -> [UInt8]? {
        await waitOnNetworkSide { !bytes.isEmpty || isClosed || refusal != nil || ending != nil }
        return change {
            guard !bytes.isEmpty, ending == nil else { return nil }
            let part = Array(bytes.prefix(Self.capacity))
            // An empty slice would still hold all of its storage.
            bytes = part.count < bytes.count ? bytes.dropFirst(part.count) : []
            return part
        }
    }

    /// Whether the app closed the stream while it could still write, so that its reader may be told of a normal end.
    var isComplete: Bool { condition.withLock { isClosed && refusal == nil } }

    /// What has been written can still be taken.
    func stopWrites(with error: any Error) { change { if !isClosed { refusal = error } } }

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
        if refusal != nil { return .error }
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
            if nextEvent != nil {
                for place in runLoops { place.callSoon { self.postEvent(at: place) } }
            }
            return (result, networkWaiter.take())
        }
        waiter?.resume()
        return result
    }

    private func postEvent(at place: RunLoopPlace) {
        let (event, owner) = change {
            let event = runLoops.contains { $0 === place } ? nextEvent : nil
            told.formUnion(event ?? [])
            return (event, self.owner)
        }
        if let event, let stream = owner.value { stream.delegate?.stream(stream, handle: event) }
    }
}
