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

/// A request's own `Failure`, as it travels.
public struct JSONFailure: Error, Hashable, Sendable {
    public let json: [UInt8]

    public init(json: [UInt8]) { self.json = json }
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
        do {
            let body = try encodeJSON(request, kind: Value.kind)
            let reply = try await self.request(kind: Value.kind, json: body, to: member, timeout: timeout)
            return try decodeJSON(reply[...], kind: Value.kind, from: member)
        } catch let failure as JSONFailure {
            throw try decodeJSON(failure.json[...], kind: Value.kind, from: member) as Value.Failure
        }
    }

    /// Makes a request whose kind is known only at run time, and gives the reply's JSON. Cancelling cancels the handler.
    /// - Throws: What a typed request does, with a ``JSONFailure`` in place of its own `Failure`.
    public func request(kind: String, json body: [UInt8], to member: Peer, timeout: Duration = .seconds(30))
        async throws -> [UInt8]
    {
        try Validate.shortText(kind, as: "A request's kind")
        try Validate.size(body.count, of: "A request", limit: Limits.request)
        let answer = try await engine.limit(to: timeout, waitingFor: member) {
            let stream = try await self.open(.request, named: kind, to: member)
            defer { stream.close() }
            try await stream.write(body)
            try stream.finish()
            var reader = StreamReader(stream)
            do { return try await reader.readToEnd(limit: Limits.message) } catch let violation as Violation {
                throw EarshotError(violation, by: member)
            }
        }
        switch RequestAnswer(decoding: answer) {
        case .reply(let json): return Array(json)
        case .failure(let json): throw JSONFailure(json: Array(json))
        case .text(let text):
            let words = text.escapedForDisplay
            throw EarshotError(
                .requestFailed, "\(member) could not answer the \(kind.quoted) request: \(words)",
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
        serve(Value.kind) { kind, body, sender in
            do {
                return try encodeJSON(
                    await handler(decodeJSON(body[...], kind: kind, from: sender), sender), kind: kind)
            } catch let failure as Value.Failure {
                throw (try? encodeJSON(failure, kind: kind)).map(JSONFailure.init) ?? failure as any Error
            }
        }
    }

    /// Answers the requests of every kind that has no handler of its own, with their JSON.
    public func handleOtherRequests(with handler: @escaping JSONHandler) { serve(nil, with: handler) }

    /// Takes a request's JSON, and gives that of its reply. It may throw a ``JSONFailure``.
    public typealias JSONHandler = @Sendable (_ kind: String, _ json: [UInt8], _ sender: Peer) async throws -> [UInt8]

    private func serve(_ kind: String?, with handler: @escaping JSONHandler) {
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
        _ = engine.update { $0.handlers.setHandler(serve, for: kind, in: id) }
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

    private static func answer(on stream: ByteStream, with handler: JSONHandler) async -> [UInt8] {
        do {
            var reader = StreamReader(stream)
            let body = try await reader.readToEnd(limit: Limits.request)
            let answer = RequestAnswer.reply(try await handler(stream.name, body, stream.peer)[...]).encoded
            try Validate.size(answer.count, of: "A reply", limit: Limits.message)
            return answer
        } catch let failure as JSONFailure {
            return RequestAnswer.failure(failure.json[...]).encoded
        } catch {
            return RequestAnswer.text("\(error)").encoded
        }
    }
}
