/// One mutual TLS stream: who is at its other end, its frames in both directions, and its ``Stage``.
final class Connection {
    /// What a dial means to reach.
    struct Intent {
        let key: KeyID?
        var instance: RandomID?
        let service: String
        /// Set to ask TCP for small segments.
        let segmentSize: Int?
        /// Set for a guest, for which its host shakes hands.
        var host: NodeID?

        /// The key that the handshake must prove.
        var provingKey: KeyID? { host?.key ?? key }
    }

    let id: ConnectionID
    /// A relayed one learns which member carries it after it has been dialled.
    var address: Address
    /// Nil for one that was accepted.
    let intent: Intent?
    let alarm: Alarm
    private(set) var stage = Stage.securing
    private(set) var deadline: Instant?
    private(set) var provenKey: KeyID?
    /// A secret that only its two ends share.
    private(set) var exporter: [UInt8] = []
    private(set) var greeting: Greeting?
    /// From our hello to the next frame that came.
    private(set) var firstRoundTrip: Duration?

    private let context: Context
    private var reader = FrameReader()
    /// Unsequenced frames, which go out ahead of a link's.
    private var control: [UInt8] = []
    private var helloSentAt: Instant?
    private var framesSkipped = 0
    private var isMarkedForWriting = false
    private var isFinished = false

    init(id: ConnectionID, address: Address, intent: Intent?, context: Context) {
        self.id = id
        self.address = address
        self.intent = intent
        self.context = context
        alarm = Alarm(context.deadlines)
    }

    var isOutgoing: Bool { id.isOutgoing }

    // MARK: Stages

    func enter(_ next: Stage) {
        assert(next == stage || next == .closing || stage.successors.contains(next), "\(next) cannot follow \(stage)")
        context.log(.trace, "connection enters a stage", ["connection": id, "stage": "\(next)"])
        stage = next
    }

    /// With nil, it may stay in that stage for any time.
    func enter(_ next: Stage, for time: Duration?) {
        enter(next)
        limitTime(to: time)
    }

    func limitTime(to time: Duration?) { deadline = time.map(alarm.after) }

    func secured(key: KeyID, exporter: [UInt8]) {
        (provenKey, self.exporter) = (key, exporter)
        enter(.greeting)
    }

    func greeted(_ greeting: Greeting) {
        self.greeting = greeting
        limitTime(to: Timing.step)
    }

    // MARK: Reading

    func append(_ bytes: [UInt8]) { reader.append(bytes) }
    func nextRawFrame() -> FrameReader.RawFrame? { reader.next() }
    func nextMessageRun() -> MessageRun? { reader.nextMessageRun() }

    /// The next frame of a connection that carries no link.
    func nextFrame() throws(Violation) -> Frame? {
        while let raw = reader.next() {
            context.log(.trace, "frame came", ["connection": id, "type": raw.name, "bytes": raw.size])
            if let sentAt = helloSentAt.take() { firstRoundTrip = context.now - sentAt }
            guard !raw.isSequenced else { throw Violation("a payload came before admission") }
            guard raw.isSkipped(having: greeting?.additions ?? []) else {
                return try Frame(type: raw.type, body: raw.body)
            }
            framesSkipped += 1
            guard framesSkipped <= Limits.framesSkipped else { throw Violation("too many unknown frames") }
        }
        return nil
    }

    // MARK: Writing

    var unsentBytes: Int { control.count }

    func send(_ frame: Frame) {
        let start = control.count
        frame.encode(into: &control)
        if case .hello = frame { helloSentAt = context.now }
        context.log(
            .trace, "frame goes",
            ["connection": id, "type": FrameReader.RawFrame(type: control[start], body: []).name])
        markForWriting()
    }

    /// For a link's last frames, which are encoded already.
    func send(encoded frames: [UInt8]) { control += frames }

    func markForWriting() {
        guard !isMarkedForWriting else { return }
        isMarkedForWriting = true
        context.outlet.markWritable(id)
    }

    /// Once a closing connection has nothing left, its stream is ended.
    func takeUnsent() -> [UInt8] {
        isMarkedForWriting = false
        if stage == .closing, control.isEmpty, !exchange(&isFinished, with: true) { context.outlet.add(.finish(id)) }
        return exchange(&control, with: [])
    }
}

/// What a proven peer said of itself.
struct Greeting {
    let peer: NamedNode
    let service: String
    /// The host of this connection, with the port that the peer listens on.
    let listener: Address
    /// Those that both sides have.
    let additions: Additions
    /// When that run began, by our clock.
    let startedAt: Instant
}
