import EarshotProtocol

/// A typed question that a member answers. It travels as JSON, in at most 256 KiB; its reply in at most 64 MiB.
public protocol Request: Codable, Sendable {
    /// Leave it out for a command that has no answer but that it was carried out.
    associatedtype Reply: Codable & Sendable = NoReply
    /// An error of this type that the handler throws reaches the caller as itself.
    associatedtype Failure: Error & Codable = Never

    /// The type's name on the wire, in at most 255 bytes.
    static var kind: String { get }
}

/// The reply of a ``Request`` that names none.
public struct NoReply: Codable, Hashable, Sendable {
    public init() {}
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
    public func request<Value: Request>(_ request: Value, to member: Peer, timeout: Duration = .seconds(30))
        async throws -> Value.Reply
    {
        try Validate.shortText(Value.kind, as: "A request's kind")
        let body = try encodeJSON(request, kind: Value.kind)
        try Validate.size(body.count, of: "A request", limit: Limits.request)
        let answer = try await engine.limit(to: timeout, waitingFor: member) {
            let stream = try await self.open(.request, named: Value.kind, to: member)
            defer { stream.close() }
            try await stream.write(body)
            try stream.finish()
            var reader = StreamReader(stream)
            do { return try await reader.readToEnd(limit: Limits.message) } catch let violation as Violation {
                throw EarshotError(violation, by: member)
            }
        }
        switch RequestAnswer(decoding: answer) {
        case .reply(let json):
            return try decodeJSON(json, kind: Value.kind, from: member)
        case .failure(let json):
            throw try decodeJSON(json, kind: Value.kind, from: member) as Value.Failure
        case .text(let text):
            let words = text.escapedForDisplay
            throw EarshotError(
                .requestFailed, "\(member) could not answer the \(Value.kind.quoted) request: \(words)",
                peers: [member])
        }
    }

    /// Answers requests of one type, from now until the session ends, in place of any earlier handler for it.
    ///
    /// Each request runs in a task of its own. The description of an error that the handler throws is sent to the caller.
    /// A session that has a handler needs no reference: it goes on until it is left, or its node is shut down.
    @_disfavoredOverload
    public func handle<Value: Request>(
        _ type: Value.Type,
        with handler: @escaping @Sendable (Value, _ sender: Peer) async throws -> Value.Reply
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
        _ = engine.update { $0.handlers.setHandler(serve, for: Value.kind, in: id) }
    }

    /// Gives a member a command, and returns when its handler has. Cancelling cancels the handler's task.
    public func request<Value: Request>(_ request: Value, to member: Peer, timeout: Duration = .seconds(30))
        async throws where Value.Reply == NoReply
    {
        let _: NoReply = try await self.request(request, to: member, timeout: timeout)
    }

    /// Carries out commands of one type, as for requests that have a reply.
    public func handle<Value: Request>(
        _ type: Value.Type, with handler: @escaping @Sendable (Value, _ sender: Peer) async throws -> Void
    ) where Value.Reply == NoReply {
        handle(type) { request, sender -> NoReply in
            try await handler(request, sender)
            return NoReply()
        }
    }

    private static func answer<Value: Request>(
        on stream: ByteStream, with handler: (Value, Peer) async throws -> Value.Reply
    ) async -> [UInt8] {
        do {
            var reader = StreamReader(stream)
            let body = try await reader.readToEnd(limit: Limits.request)
            let request: Value = try decodeJSON(body[...], kind: Value.kind, from: stream.peer)
            let reply = try await handler(request, stream.peer)
            let answer = RequestAnswer.reply(try encodeJSON(reply, kind: Value.kind)[...]).encoded
            try Validate.size(answer.count, of: "A reply", limit: Limits.message)
            return answer
        } catch {
            let typed = (error as? Value.Failure).flatMap { try? encodeJSON($0, kind: Value.kind) }
            return (typed.map { .failure($0[...]) } ?? RequestAnswer.text("\(error)")).encoded
        }
    }
}
