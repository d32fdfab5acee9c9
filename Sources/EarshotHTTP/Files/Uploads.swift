import EarshotLocking

/// The uploads that one browser has begun, and the routes that put files into them.
public final class Uploads: Sendable {
    /// What is done with one when the browser says that it is whole.
    public typealias Send = @Sendable (Upload) async throws -> Void

    /// Nil once it is closed.
    private let open = Lock<[(upload: Upload, send: Send)]?>([])
    /// The latest that were sent, for a browser that has missed the answer and asks again.
    private let sent = Lock<[(id: String, outcome: Task<Void, any Error>)]>([])
    private let limit: Int

    /// - Parameter limit: How many may be open. The oldest makes room.
    public init(limit: Int = 16) { self.limit = limit }

    /// - Returns: The answer that tells the page where to put the files.
    public func add(_ upload: Upload, sending send: @escaping Send) throws -> [String: String] {
        let evicted = try open.withLock { open in
            guard open?.append((upload, send)) != nil else { throw HTTPError("closed", "No more files are taken.") }
            return open?.count ?? 0 > limit ? open?.removeFirst() : nil
        }
        evicted?.upload.fail(HTTPError("busy", "There were too many uploads at once."))
        return ["upload": upload.id]
    }

    /// Cancels those that are open, and takes no more.
    public func close() {
        for each in open.withLock({ open in exchange(&open, with: nil) }) ?? [] {
            each.upload.fail(CancellationError())
        }
    }

    /// Nil for a request that is not about an upload that has begun.
    public func handle(_ request: HTTPRequest) throws -> Handling? {
        guard request.path.count > 2, request.path.starts(with: ["api", "uploads"]) else { return nil }
        var rest = request.path.dropFirst(2)
        let id = rest.removeFirst()
        if request.method == "POST", rest == ["send"],
            let outcome = sent.withLock({ $0.first { $0.id == id }?.outcome })
        {
            return .action(NoFields.self) { _ in try await outcome.value }
        }
        guard let (upload, send) = open.withLock({ $0?.first { $0.upload.id == id } }) else {
            throw HTTPError(404, "notFound", "That upload has ended.")
        }
        switch (request.method, Array(rest)) {
        case ("GET", []):
            return .respond(try .json(upload.received(of: request)))
        case ("PUT", []):
            return .stream(try upload.receive(request))
        case ("POST", ["send"]), ("POST", ["cancel"]):
            return .action(NoFields.self) { [isCancelled = rest.first == "cancel"] _ in
                let outcome = isCancelled ? nil : self.begin(upload, with: send)
                self.open.withLock { $0?.removeAll { $0.upload === upload } }
                if let outcome { try await outcome.value } else { upload.fail(CancellationError()) }
            }
        default:
            throw HTTPError.notFound
        }
    }

    private func begin(_ upload: Upload, with send: @escaping Send) -> Task<Void, any Error> {
        sent.withLock { sent in
            if let earlier = sent.first(where: { $0.id == upload.id }) { return earlier.outcome }
            let outcome = Task { try await send(upload) }
            sent = (sent + [(upload.id, outcome)]).suffix(16)
            return outcome
        }
    }
}
