import EarshotFiles
import EarshotLocking
import EarshotPlatform
import EarshotProtocol

/// Puts the synchronous core behind a lock, and lets tasks wait for it to change.
///
/// A call from the app runs the core on the caller's own thread, so sending or taking a message costs no thread hop.
/// Only IO is left to the loop, where the ``Driver`` does it in batches.
///
/// Unchecked because the core is not `Sendable`. It stays behind the lock, since ``update(_:)`` returns only what is.
final class Engine: @unchecked Sendable {
    let platform: any Platform
    let scheduler: any Scheduler
    let trustStore: any TrustStore
    let crypto: Crypto
    let me: Peer
    /// Nil for a throw-away identity.
    let homeFolder: String?
    /// Where it remembers what others have delivered, for their updates.
    let deliveryShelf: any DeliveryShelf
    private let logWriter: LogWriter
    private let state: Lock<EngineState>

    /// With `guestOf`, it is a guest of the node that owns the platform.
    init(
        platform: any Platform, name: String, options: Node.Options, homeFolder: String?, trustStore: any TrustStore,
        guestOf guest: (host: NodeID, tag: RandomID)? = nil
    ) {
        let cryptography = platform.cryptography
        crypto = Crypto(
            random: { cryptography.random(count: $0) }, sha256: { cryptography.sha256($0) },
            hmac: { cryptography.hmacSHA256(key: $0, message: $1) },
            secretsAreEqual: { cryptography.secretsAreEqual($0, $1) },
            seal: { cryptography.seal($3, key: $0, nonce: $1, header: $2) },
            open: { cryptography.open($3, key: $0, nonce: $1, header: $2) })
        guard let key = KeyID(bytes: platform.keyDigest) else { preconditionFailure("a key's digest has 32 bytes") }
        var instance = crypto.randomID()
        if let label = options.label { instance.high = label }
        var node = NamedNode(id: NodeID(key: key, instance: instance), name: name)
        if let guest { (node.id.key, node.role) = (crypto.key(ofGuest: guest.tag, at: key), .guest(of: guest.host)) }
        self.platform = platform
        self.trustStore = trustStore
        scheduler = platform.scheduler
        me = Peer(node)
        self.homeFolder = homeFolder
        deliveryShelf = homeFolder.map { FolderShelf(path: "\($0)/deliveries") } ?? MemoryShelf()
        logWriter = LogWriter(handler: options.logging.handler, node: me, scheduler: scheduler)
        let core = NodeCore(me: node, guestTag: guest?.tag, crypto: crypto, now: scheduler.now)
        core.setRelayRate(options.usesRelays ? options.relayRate : nil)
        core.log.level = options.logging.level.raw
        if let name = options.logging.unknownLevel {
            core.log(.error, "EARSHOT_LOG is \(name.quoted), which is no level. Use error, info, debug or trace.")
        }
        state = Lock(EngineState(core: core, isEphemeral: homeFolder == nil, logWriter: logWriter))
    }

    /// Runs `body` under the lock. Whatever that sets off, in tasks or on the loop, starts after the lock is released.
    @discardableResult
    func update<Result: Sendable>(_ body: (inout EngineState) throws -> Result) rethrows -> Result {
        try updateWithoutClock { state in
            state.core.advance(to: scheduler.now)
            return try body(&state)
        }
    }

    /// As ``update(_:)``, for what each message does. The core's time is then that of its last event or tick, so a
    /// deadline that `body` sets may be early.
    @inline(__always)
    func updateWithoutClock<Result: Sendable>(_ body: (inout EngineState) throws -> Result) rethrows -> Result {
        var followUp: EngineState.FollowUp?
        defer { if let followUp { carryOut(followUp) } }
        return try state.withLock { state in
            defer { if state.needsFollowUp { followUp = state.takeFollowUp() } }
            state.catchUp()
            return try body(&state)
        }
    }

    /// If it says no, it has done nothing.
    func sendIfRoom(_ payload: Payload, in session: SessionID, to recipient: NodeID) -> Bool {
        state.withLock { $0.batch.add(payload, in: session, to: recipient) }
            || updateWithoutClock { $0.core.sendIfRoom(payload, in: session, to: recipient, opening: &$0.batch) }
    }

    private func carryOut(_ followUp: EngineState.FollowUp) {
        for task in followUp.tasks { task.resume() }
        if followUp.hasLogToWrite { spawn(logWriter.writeAll) }
        guard let driver = followUp.driver else { return }
        // Waking the loop, or getting back to it, would take as long as the write itself.
        if followUp.isAnswer, scheduler.runInPlaceOfLoop(driver.flushAll) { return }
        scheduler.submit { driver.pump() }
    }

    /// Checks now and at each `signal` until `check` gives a value. Throws `closed` if the node stops first.
    func wait<Value: Sendable>(for signal: Signal, until check: (inout EngineState) throws -> Value?) async throws
        -> Value
    {
        while true {
            let (value, ticket): (Value?, Int) = try update { state in
                if let value = try check(&state) { return (value, 0) }
                guard state.lifetime.phase != .stopped else { throw EarshotError.closed }
                return (nil, state.waiters.enlist(for: signal))
            }
            if let value { return value }
            await withTaskCancellationHandler {
                await withUnsafeContinuation { waiter in
                    updateWithoutClock { $0.waiters.park(waiter, ticket: ticket, for: signal) }
                }
            } onCancel: {
                // This runs under the task's own lock. Resuming another task would take that one's too, and two that are
                // cancelled at once would deadlock.
                updateWithoutClock { $0.waiters.wake(ticket: ticket, waitingFor: signal) }
            }
            try Task.checkCancellation()
        }
    }

    func wait(for signal: Signal, while isPending: (EngineState) -> Bool) async throws {
        let _: Bool = try await wait(for: signal) { isPending($0) ? nil : true }
    }

    func updateUnlessStopped<Value: Sendable>(_ body: (inout EngineState) throws -> Value) throws -> Value {
        try update { state in
            guard state.lifetime.phase != .stopped else { throw EarshotError.closed }
            return try body(&state)
        }
    }

    /// Starts an operation of the core and waits for it. Cancelling the task cancels it.
    @discardableResult
    func perform(_ start: (inout EngineState) throws -> OperationID?) async throws -> Outcome {
        guard let operation = try updateUnlessStopped(start) else { return .done }
        return try await outcome(of: operation)
    }

    func outcome(of operation: OperationID) async throws -> Outcome { try await ending(of: operation).successful() }

    /// Throws only when it is cancelled, or the node stops.
    func ending(of operation: OperationID) async throws -> Outcome {
        do {
            return try await wait(for: .core(.operation(operation))) { $0.core.takeOutcome(of: operation) }
        } catch {
            let last = update { state in
                state.core.cancel(operation)
                return state.core.dropOutcome(of: operation)
            }
            // Work that was done just before the cancellation is reported as done.
            switch last {
            case nil, .failed, .missed: throw error
            case let success?: return success
            }
        }
    }

    /// Runs `body` on the loop, unless the node has stopped. Cancellation does not interrupt it.
    func withDriver<Value: Sendable>(_ body: @escaping @Sendable (Driver) throws -> Value) async throws -> Value {
        try await handOver(to: scheduler.submit) {
            guard let driver = self.update({ $0.lifetime.driver }) else { throw EarshotError.closed }
            return try body(driver)
        }
    }

    /// Runs the app's code, or code that waits for it, away from the loop.
    @discardableResult
    func spawn(_ work: @escaping @Sendable () async -> Void) -> Task<Void, Never> {
        Task.detached(executorPreference: scheduler.appExecutor) { await work() }
    }

    /// For losses that no call is left to throw. It returns once the app's handler has them, since the process may end.
    func log(losses: [Failure]) async {
        if !losses.isEmpty { update { $0.core.log(.error, EarshotError(losses).message) } }
        await logWriter.flush()
    }

    /// Looks up a host name, if there is one, and gives the time that is left.
    func resolve(_ dialable: some Dialable, within timeout: Duration) async throws -> (Destination, Duration) {
        var destination = dialable.destination
        if destination.needsFinding, let key = destination.target.key {
            destination.target.addresses = update { state in
                state.core.likelyAddresses(of: key)
                    + state.trust.devices.filter { $0.id.key == key }.flatMap(\.likelyAddresses)
            }
        }
        guard destination.needsResolving, let typed = destination.target.addresses.first else {
            return (destination, timeout)
        }
        let start = scheduler.now
        // The system's look-up cannot be cancelled, so it is left to run on alone.
        let (answers, answer) = AsyncThrowingStream<[String], any Error>.makeStream()
        spawn { [platform] in
            do { answer.yield(try await platform.resolve(host: typed.host)) } catch { answer.finish(throwing: error) }
        }
        do {
            let hosts: [String] = try await race {
                for try await hosts in answers { return hosts }
                throw CancellationError()
            } against: {
                try await self.perform { $0.core.pause(for: timeout) }
                throw PlatformError("no name server answers")
            }
            destination.target.addresses = hosts.map { .init(host: $0, port: typed.port) }
        } catch let error as PlatformError {
            throw EarshotError(.unreachable, "Cannot look up \(typed.host.quoted): \(error).", cause: error)
        }
        return (destination, timeout - (scheduler.now - start))
    }
}

extension Outcome {
    func successful() throws -> Outcome {
        switch self {
        case .failed(let failure): throw EarshotError(failure)
        case .missed(let failures): throw EarshotError(failures)
        default: return self
        }
    }
}
