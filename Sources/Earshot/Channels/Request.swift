import EarshotProtocol
import FoundationEssentials

/// A typed question that a member answers. It travels as JSON, in at most 256 KiB; its reply in at most 64 MiB.
public protocol Request: Codable, Sendable {
    associatedtype Reply: Codable & Sendable
    /// An error of this type that the handler throws reaches the caller as itself.
    associatedtype Failure: Error & Codable = Never

    /// The type's name on the wire, in at most 255 bytes.
    static var kind: String { get }
}

/// The first byte of an answer says what follows it.
private enum Answer: UInt8 {
    case reply = 0
    case failure = 1
    case text = 2

    func followed(by value: some Encodable) throws -> [UInt8] { [rawValue] + (try JSONEncoder().encode(value)) }
}

/// Serves one request that has come.
typealias RequestHandler = @Sendable (IncomingStream) async -> Void

extension Session {
    @TaskLocal static var isInHandler = false

    /// Asks a member, and gives its handler's reply. A request is run at most once, also across a reconnect.
    ///
    /// Requests do not wait behind unread messages. Up to 64 run at once with one member, not counting those that
    /// handlers make, and more wait their turn. Cancelling, like the timeout, cancels the handler's task.
    /// - Throws: The request's own `Failure`; `requestFailed` for any other error of the handler; `notListening` if the
    ///   member has no handler; or `timedOut`.
    public func request<Question: Request>(_ request: Question, to member: Peer, timeout: Duration = .seconds(30))
        async throws -> Question.Reply
    {
        try Validate.shortText(Question.kind, as: "A request's kind")
        let body = try encodeJSON(request, kind: Question.kind)
        try Validate.size(body.count, of: "A request", limit: Limits.request)
        let answer = try await engine.limit(to: timeout, waitingFor: member) {
            let stream = try await self.open(.request, named: Question.kind, to: member)
            defer { stream.close() }
            try await stream.write(body)
            try stream.finish()
            var reader = StreamReader(stream)
            do { return try await reader.readToEnd(limit: Limits.message) } catch let violation as Violation {
                throw EarshotError(violation, by: member)
            }
        }
        let content = answer.dropFirst()
        switch answer.first.flatMap(Answer.init) {
        case .reply:
            return try decodeJSON(content, kind: Question.kind, from: member)
        case .failure:
            throw try decodeJSON(content, kind: Question.kind, from: member) as Question.Failure
        case .text, nil:
            let words = String(decoding: content.prefix(1000), as: UTF8.self).escapedForDisplay
            throw EarshotError(
                .requestFailed, "\(member) could not answer the \(Question.kind.quoted) request: \(words)",
                peers: [member])
        }
    }

    /// Answers requests of one type, from now until the session ends, in place of any earlier handler for it.
    ///
    /// Each request runs in a task of its own. The description of an error that the handler throws is sent to the caller.
    /// A session that has a handler needs no reference: it goes on until it is left, or its node is shut down.
    public func handle<Question: Request>(
        _ type: Question.Type,
        with handler: @escaping @Sendable (Question, _ sender: Peer) async throws -> Question.Reply
    ) {
        let serve: RequestHandler = { [self] incoming in
            let stream = ByteStream(incoming, session: self)
            defer { stream.close() }
            let answering: @Sendable () async throws -> Void = {
                try await stream.write(
                    await Self.$isInHandler.withValue(true) { await Self.answer(on: stream, with: handler) })
                try stream.finish()
            }
            try? await engine.race(answering) { try await stream.waitUntilClosed() }
        }
        // The handler that is replaced is released outside the lock.
        _ = engine.update { state in
            let replaced = state.deciders[id]?.requests.updateValue(serve, forKey: Question.kind)
            state.core.setHandles(
                .request, true, names: Set(state.deciders[id]?.requests.keys.map(\.self) ?? []), in: id)
            return replaced
        }
    }

    private static func answer<Question: Request>(
        on stream: ByteStream, with handler: (Question, Peer) async throws -> Question.Reply
    ) async -> [UInt8] {
        do {
            var reader = StreamReader(stream)
            let body = try await reader.readToEnd(limit: Limits.request)
            let question: Question = try decodeJSON(body[...], kind: Question.kind, from: stream.peer)
            let answer = try Answer.reply.followed(by: await handler(question, stream.peer))
            try Validate.size(answer.count, of: "A reply", limit: Limits.message)
            return answer
        } catch {
            let typed = (error as? Question.Failure).flatMap { try? Answer.failure.followed(by: $0) }
            return typed ?? [Answer.text.rawValue] + "\(error)".utf8.prefix(1000)
        }
    }
}
