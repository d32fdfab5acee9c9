import EarshotProtocol

/// The sequence of ``Session/messages(of:)``.
///
/// What is generic in it is inlinable, since looking types up for each message would double its cost.
@usableFromInline
struct TypedMessages<Value: Message>: AsyncSequence, Sendable {
    private let session: Session
    private let kind: String
    private let subscription: Hold

    @usableFromInline
    init(of session: Session, kind: String) {
        (self.session, self.kind, subscription) = (session, kind, session.subscribe(to: kind))
    }

    @usableFromInline
    func makeAsyncIterator() -> Iterator {
        Iterator(reader: KindReader(of: session, kind: kind, claim: subscription))
    }

    @usableFromInline
    struct Iterator: AsyncIteratorProtocol {
        @usableFromInline typealias Element = (message: Value, sender: Peer)

        @usableFromInline let reader: KindReader
        @usableFromInline var loan: MessageLoan?

        @inlinable
        mutating func next(isolation actor: isolated (any Actor)?) async throws -> Element? {
            if let next = try takeWaiting() { return next }
            while try await reader.waitForMessage() { if let next = try take(decoding: Value.decoded) { return next } }
            return nil
        }

        /// A lent message is claimed only once it decodes. If it does not, or the loan has just ended, the core has it next.
        @inlinable
        mutating func takeWaiting() throws -> Element? {
            try Task.checkCancellation()
            guard let bytes = loan?.peekAtBytes() else { return try take(decoding: Value.decoded) }
            var outcome: Result<Value, any Error>?
            do {
                let value = try Value.decoded(from: bytes)
                if let sender = loan?.claim() { return (value, sender) }
                outcome = .success(value)
            } catch {
                outcome = .failure(error)
            }
            return try take { next in
                if let known = outcome.take(), next == bytes { try known.get() } else { try Value.decoded(from: next) }
            }
        }

        @inlinable
        mutating func take(decoding decode: ([UInt8]) throws -> Value) throws -> Element? {
            // First, since a message that was peeked at and not claimed has put the loan out of step.
            loan = nil
            guard let next = try reader.take(decoding: decode) else { return nil }
            loan = reader.confirmAndBorrow()
            return next
        }
    }
}

/// Takes a session's messages of one kind, for one loop. It has one in hand at a time.
@usableFromInline
final class KindReader {
    private let engine: Engine
    private let session: Session
    private let kind: String
    private let subscription: Hold
    /// Taken at the first message, since making an iterator cannot throw.
    private var turn: MessageReader?
    private var ticket: Ticket?

    init(of session: Session, kind: String, claim: Hold) {
        (engine, self.session, self.kind, subscription) = (session.engine, session, kind, claim)
    }

    /// The next message that decodes, if one is waiting. It is the caller's to settle.
    @inlinable
    func take<Value>(decoding decode: ([UInt8]) throws -> Value) throws -> (message: Value, sender: Peer)? {
        while let (bytes, sender) = try takeBytes() {
            do { return (try decode(bytes), sender) } catch { reject(from: sender, for: error) }
            try Task.checkCancellation()
        }
        return nil
    }

    @usableFromInline
    func takeBytes() throws -> ([UInt8], Peer)? {
        if case nil = turn { turn = try MessageReader(of: session, kind: kind) }
        let id = session.id
        guard let taken = engine.updateWithoutClock({ $0.core.takeMessage(ofKind: kind, in: id) }) else { return nil }
        ticket = taken.2
        return (taken.0.bytes, Peer(taken.1))
    }

    @usableFromInline
    func confirmAndBorrow() -> MessageLoan? {
        guard let ticket = ticket.take() else { return nil }
        return engine.updateWithoutClock { [id = session.id] state in
            state.core.settle(ticket, refusal: nil)
            return state.lendMessages(ofKind: kind, in: id)
        }
    }

    /// False once the session has ended, and none is left.
    @usableFromInline
    func waitForMessage() async throws -> Bool {
        try Task.checkCancellation()
        return try await engine.wait(for: .core(.events(session.id))) { [id = session.id] state in
            state.core.hasMessage(ofKind: kind, in: id) ? true : state.core.hasEnded(id) ? false : nil
        }
    }

    @usableFromInline
    func settle(refusal: String?) { engine.settle(ticket.take(), refusal: refusal) }

    /// Throwing would let one peer end the loop for all.
    @usableFromInline
    func reject(from sender: Peer, for error: any Error) {
        if let refusal = error as? Refusal { return settle(refusal: refusal.description) }
        let text = "its \(kind.quoted) message does not decode"
        engine.update { $0.core.endLink(with: sender.node.id, in: session.id, .protocolViolation, text: text) }
        settle(refusal: text)
    }
}
