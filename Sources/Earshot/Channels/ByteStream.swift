import EarshotProtocol

/// A named, two-way stream of bytes with one member. Iterate it to read.
///
/// Each direction has a window of its own, so a stream that is not read holds up nothing else. It survives a reconnect.
/// A normal end means that the peer called ``finish()`` and everything has arrived; a stream that was cut off throws.
/// One task may write while another reads. Releasing a stream closes it.
public final class ByteStream: AsyncSequence, Sendable {
    /// What its opener called it. It may be a peer's words.
    public let name: String
    /// The other end.
    public let peer: Peer
    let session: Session
    private let handle: StreamHandle

    var engine: Engine { session.engine }

    init(_ handle: StreamHandle, name: String, peer: Peer, session: Session) {
        self.handle = handle
        self.name = name
        self.peer = peer
        self.session = session
    }

    convenience init(_ incoming: IncomingStream, session: Session) {
        self.init(incoming.handle, name: incoming.name, peer: Peer(incoming.peer), session: session)
    }

    deinit { close() }

    /// Returns when all the bytes are queued, and waits while the peer's window is full.
    ///
    /// Cancelling closes the stream, since nobody could know how much of them went.
    public func write(_ bytes: some Sequence<UInt8>) async throws {
        try await write(Array(bytes), closingIfCancelled: true)
    }

    /// Queues as many of the bytes as there is room for now, and gives their count. It never waits.
    public func writeWhatFits(_ bytes: ArraySlice<UInt8>) throws -> Int {
        do { return try engine.update { try $0.core.streams.write(bytes, to: handle) } } catch let failure as Failure {
            throw EarshotError(failure)
        }
    }

    /// A caller that closes the stream itself can give a reason.
    func write(_ bytes: [UInt8], closingIfCancelled: Bool) async throws {
        var rest = bytes[...]
        do {
            try Task.checkCancellation()
            try await wait { streams in
                rest = rest.dropFirst(try streams.write(rest, to: handle))
                return rest.isEmpty ? () : nil
            }
        } catch is CancellationError where closingIfCancelled {
            close()
            throw CancellationError()
        }
    }

    /// Ends this side's direction. The other can go on.
    public func finish() throws {
        do { try engine.update { try $0.core.streams.finish(handle) } } catch let failure as Failure {
            throw EarshotError(failure)
        }
    }

    /// The next bytes, or nil once the peer has finished. Cancelling loses none.
    public func read() async throws -> [UInt8]? {
        try Task.checkCancellation()
        let bytes = try await wait { try $0.read(from: handle) }
        return bytes.isEmpty ? nil : bytes
    }

    /// Waits for more bytes or for the end, and says whether it is the end. Cancelling loses nothing.
    ///
    /// Only reading the end tells the peer that all has been read. So this gives a reader the chance to make sure of what
    /// it has stored first.
    public func isAtEnd() async throws -> Bool { try await wait { try $0.isAtEnd(handle) } }

    /// Finishes, and waits until the peer's app has read to the end. Cancelling ends only the wait.
    public func finishAndWaitUntilRead() async throws {
        try finish()
        try await wait { try $0.isConfirmed(handle) ? () : nil }
    }

    /// Ends both directions. What was written still arrives, and then an error, unless this side had finished.
    /// - Parameter reason: Shown to the peer; cut to 255 bytes.
    public func close(reason: String = "") { engine.update { $0.core.streams.close(handle, .withdrawn, text: reason) } }

    /// Returns when either side has closed the stream, or its link has ended.
    ///
    /// Cancelling ends only the wait.
    public func waitUntilClosed() async throws { try await wait { $0.isWorking(handle) ? nil : () } }

    var isWorking: Bool { engine.update { $0.core.streams.isWorking(handle) } }

    private func wait<Value: Sendable>(until check: (Streams) throws -> Value?) async throws -> Value {
        do {
            return try await engine.wait(for: .core(.stream(handle))) { try check($0.core.streams) }
        } catch let failure as Failure {
            throw EarshotError(failure)
        }
    }

    public func makeAsyncIterator() -> Iterator { Iterator(stream: self) }

    public struct Iterator: AsyncIteratorProtocol {
        let stream: ByteStream

        public func next(isolation actor: isolated (any Actor)?) async throws -> [UInt8]? { try await stream.read() }
    }
}

/// What members open, each given to one consumer. They are taken for as long as this value lives, and else refused.
public struct Incoming<Element: Sendable>: AsyncSequence, Sendable {
    private let session: Session
    private let kind: StreamKind
    /// For named streams, their protocol.
    private let name: String?
    private let hold: Hold
    /// Nil drops one that is not valid.
    private let make: @Sendable (IncomingStream) -> Element?

    init(
        _ kind: StreamKind, named name: String? = nil, in session: Session,
        make: @escaping @Sendable (IncomingStream) -> Element?
    ) {
        self.session = session
        self.kind = kind
        self.make = make
        self.name = name
        hold = Hold(session.engine) { [id = session.id] state, change in
            guard let name else { return state.handlers.countStreamTakers(of: kind, in: id, change: change) }
            state.handlers.countStreamTakers(ofProtocol: name, in: id, change: change)
        }
    }

    /// Returns when ``takeWaiting()`` has something to give, or the task is cancelled. False if it never will have.
    package func waitForAny() async -> Bool {
        let hasAny = { (state: EngineState) in state.core.hasWaitingStream(kind, in: session.id) }
        try? await session.engine.wait(
            for: .core(.arrivals(session.id)), while: { !hasAny($0) && $0.core.isOpen(session.id) })
        return session.engine.update { hasAny($0) || $0.core.isOpen(session.id) }
    }

    /// For a consumer that must keep them in step with the session's events.
    package func takeWaiting() -> [Element] {
        session.engine.update { state in
            Array(AnyIterator { [core = state.core] in core.nextStream(kind, in: session.id) })
        }
        .compactMap(make)
    }

    public func makeAsyncIterator() -> Iterator { Iterator(source: self) }

    public struct Iterator: AsyncIteratorProtocol {
        let source: Incoming

        public func next(isolation actor: isolated (any Actor)?) async -> Element? {
            let (id, kind) = (source.session.id, source.kind)
            while !Task.isCancelled {
                let incoming = try? await source.session.engine.wait(for: .core(.arrivals(id))) {
                    state -> IncomingStream? in
                    if let next = state.core.nextStream(kind, named: source.name, in: id) { return next }
                    guard state.core.isOpen(id) else { throw EarshotError.closed }
                    return nil
                }
                guard let incoming else { break }
                if let element = source.make(incoming) { return element }
            }
            return nil
        }
    }
}

extension Session {
    /// Opens a stream to a member. If the member takes no streams, the first read or a later write throws `notListening`.
    ///
    /// It waits only while 128 of our streams are open with that member. Cancelling opens nothing.
    /// - Parameters:
    ///   - name: For the member to see; at most 255 bytes.
    ///   - member: The other end.
    public func openStream(named name: String, to member: Peer) async throws -> ByteStream {
        try Validate.shortText(name, as: "A stream's name")
        return try await open(.bytes, named: name, to: member)
    }

    /// The streams that members open. Call it before they can: with nothing to take them, streams are refused.
    public func incomingStreams() -> Incoming<ByteStream> {
        Incoming(.bytes, in: self) { ByteStream($0, session: self) }
    }

    /// Opens a stream that only ``incomingStreams(ofProtocol:)`` takes, so that a library can share a session with its app.
    ///
    /// Otherwise it is as ``openStream(named:to:)``, with the protocol as its name. Cancelling opens nothing.
    public func openStream(ofProtocol name: String, to member: Peer) async throws -> ByteStream {
        try Validate.shortText(name, as: "A protocol's name")
        return try await open(.named, named: name, to: member)
    }

    /// The streams that members open for one protocol. With nothing to take them, they are refused.
    public func incomingStreams(ofProtocol name: String) -> Incoming<ByteStream> {
        Incoming(.named, named: name, in: self) { ByteStream($0, session: self) }
    }

    func open(_ kind: StreamKind, named name: String, header: [UInt8] = [], to member: Peer) async throws -> ByteStream
    {
        try Task.checkCancellation()
        let isNested = Self.isInHandler
        do {
            let handle = try await engine.wait(for: .core(.streamPlaces)) { state in
                try state.core.openStream(kind, named: name, header: header, to: member.node, in: id, nested: isNested)
            }
            return ByteStream(handle, name: name, peer: member, session: self)
        } catch let failure as Failure {
            throw EarshotError(failure)
        }
    }
}
