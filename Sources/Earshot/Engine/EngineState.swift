import EarshotProtocol

/// Everything that both the app's threads and the loop touch, each piece with its owner. Only ``Engine/update(_:)``
/// hands it out.
struct EngineState {
    /// What a change has set off, to be done once the lock is released.
    struct FollowUp {
        var tasks: [Waiters.Continuation] = []
        var driver: Driver?
        /// Whether all that the driver has to do is write an answer.
        var isAnswer = false
        var hasLogToWrite = false
    }

    let core: NodeCore
    let waiters = Waiters()
    let loopWork = LoopWork()
    let lifetime: Lifetime
    let listener: ListenerState
    let discovery: DiscoveryState
    let trust: TrustState
    let handlers: AppHandlers
    let transfers: IncomingTransfers
    /// A flood's messages bypass the core in these two, until ``catchUp()``.
    var batch = MessageBatch()
    private var loan: MessageLoan?
    private let logWriter: LogWriter

    init(core: NodeCore, isEphemeral: Bool, logWriter: LogWriter) {
        self.core = core
        self.logWriter = logWriter
        lifetime = Lifetime(core: core, waiters: waiters, loopWork: loopWork)
        listener = ListenerState(core: core, waiters: waiters, loopWork: loopWork)
        discovery = DiscoveryState(core: core, waiters: waiters, loopWork: loopWork, isEphemeral: isEphemeral)
        trust = TrustState(core: core, waiters: waiters)
        handlers = AppHandlers(core: core, waiters: waiters)
        transfers = IncomingTransfers(waiters: waiters)
    }

    /// Tells the core what has been sent and taken behind its back. Nothing may use the core before this.
    @inline(__always)
    mutating func catchUp() {
        if batch.isOpen { core.close(&batch) }
        if let ended = loan.take() { core.confirmPreviewed(ended.end(), in: ended.session) }
    }

    /// Lends a loop the messages that follow the one which it has just confirmed. Nothing may use the core after this.
    mutating func lendMessages(ofKind kind: String?, in session: SessionID) -> MessageLoan? {
        loan = core.preview(ofKind: kind, in: session).map { MessageLoan($0, in: session) }
        return loan
    }

    @inline(__always)
    var needsFollowUp: Bool { core.hasTopicsOrLog || waiters.hasWoken || loopWork.needsPump(core) }

    func takeFollowUp() -> FollowUp {
        for topic in core.takeTopics() {
            loopWork.add(for: topic)
            waiters.raise(.core(topic))
        }
        var followUp = FollowUp(tasks: waiters.takeWoken())
        // Still under the lock, so that records keep their order.
        if !core.log.isEmpty { followUp.hasLogToWrite = logWriter.add(core.log.take()) }
        if loopWork.needsPump(core), let driver = lifetime.driver {
            followUp.isAnswer = loopWork.schedulePump(core)
            followUp.driver = driver
        }
        return followUp
    }
}
