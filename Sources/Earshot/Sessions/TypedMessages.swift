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
        @usableFromInline let reader: KindReader

        @inlinable
        mutating func next(isolation actor: isolated (any Actor)?) async throws -> (message: Value, sender: Peer)? {
            // One that does not decode is left to the core, which refuses it.
            if let (bytes, sender) = try reader.peek(), let value = try? Value.decoded(from: bytes), reader.claim() {
                return (value, sender)
            }
            var next = try reader.take(as: Value.self)
            while next == nil {
                guard try await reader.waitForMessage() else { return nil }
                next = try reader.take(as: Value.self)
            }
            reader.confirmAndBorrow()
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
    private var loan: MessageLoan?

    init(of session: Session, kind: String, claim: Hold) {
        (engine, self.session, self.kind, subscription) = (session.engine, session, kind, claim)
    }

    /// The next message that decodes, if one is waiting. It is the caller's to settle.
    @inlinable
    func take<Value: Message>(as type: Value.Type) throws -> (message: Value, sender: Peer)? {
        while let (bytes, sender) = try takeBytes() {
            do { return (try Value.decoded(from: bytes), sender) } catch { reject(from: sender, for: error) }
        }
        return nil
    }

    @usableFromInline
    func takeBytes() throws -> ([UInt8], Peer)? {
        // First, since a message that was peeked at and not claimed has put the loan out of step.
        loan = nil
        try Task.checkCancellation()
        if case nil = turn { turn = try MessageReader(of: session, kind: kind) }
        let id = session.id
        guard let taken = engine.updateWithoutClock({ $0.core.takeMessage(ofKind: kind, in: id) }) else { return nil }
        ticket = taken.2
        return (taken.0.bytes, Peer(taken.1))
    }

    /// See ``MessageLoan/peek()``.
    @usableFromInline
    func peek() throws -> ([UInt8], Peer)? {
        try Task.checkCancellation()
        guard let loan, let payload = loan.peek() else { return nil }
        return (payload.bytes, loan.sender)
    }

    @usableFromInline
    func claim() -> Bool { loan?.claim() == true }

    @usableFromInline
    func confirmAndBorrow() {
        guard let ticket = ticket.take() else { return }
        loan = engine.updateWithoutClock { [id = session.id] state in
            state.core.settle(ticket, refusal: nil)
            return state.lendMessages(ofKind: kind, in: id)
        }
    }

    /// False once the session has ended, and none is left.
    @usableFromInline
    func waitForMessage() async throws -> Bool {
        try await engine.wait(for: .core(.events(session.id))) { [id = session.id] state in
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
