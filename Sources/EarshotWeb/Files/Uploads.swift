import EarshotApp
import EarshotLocking

/// The uploads that one browser has begun, and the routes that they have in common on both pages.
final class Uploads: Sendable {
    private let open = Lock<[Upload]>([])

    /// - Returns: The answer that tells the page where to put the files.
    func add(_ upload: Upload) -> [String: String] {
        let evicted = open.withLock { open in
            open.append(upload)
            return open.count > WebLimits.uploads ? open.removeFirst() : nil
        }
        evicted?.fail(AppError("busy", "There were too many uploads at once."))
        return ["upload": upload.id]
    }

    func cancelAll() {
        for upload in open.withLock({ exchange(&$0, with: []) }) { upload.fail(CancellationError()) }
    }

    /// Nil for a request that is not about an upload that has begun.
    func handle(_ request: HTTPRequest, sending send: @escaping @Sendable (Upload) async throws -> Void) throws
        -> Handling?
    {
        guard request.path.count > 2, request.path.starts(with: ["api", "uploads"]) else { return nil }
        var rest = request.path.dropFirst(2)
        let id = rest.removeFirst()
        guard let upload = open.withLock({ $0.first { $0.id == id } }) else {
            throw HTTPError(404, "notFound", "That upload has ended.")
        }
        switch (request.method, Array(rest)) {
        case ("PUT", []):
            return .stream(try upload.receive(request))
        case ("POST", ["send"]), ("POST", ["cancel"]):
            return .action(NoFields.self) { [isCancelled = rest.first == "cancel"] _ in
                self.open.withLock { $0.removeAll { $0 === upload } }
                if isCancelled { upload.fail(CancellationError()) } else { try await send(upload) }
            }
        default:
            throw HTTPError.notFound
        }
    }
}
