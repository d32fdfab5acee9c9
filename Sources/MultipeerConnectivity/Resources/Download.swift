internal import EarshotLocking
internal import FoundationNetworking

/// Fetches an HTTP resource into a file. Foundation's download task leaves its own file behind when it fails.
final class Download: NSObject, URLSessionDataDelegate {
    private let file: FileHandle
    private let failure = Lock<(any Error)?>(nil)
    private let (endings, ending) = AsyncStream<(any Error)?>.makeStream()

    private init(file: FileHandle) { self.file = file }

    /// Gives the file, which has the URL's base name if that can be a file's.
    static func fetch(_ url: URL, into folder: URL) async throws -> URL {
        let name = url.lastPathComponent
        let isUsable =
            !["", ".", ".."].contains(name) && !name.utf8.contains(UInt8(ascii: "/")) && name.utf8.count <= 255
        let file = folder.appendingPathComponent(isUsable ? name : "resource")
        try Data().write(to: file)
        let download = Download(file: try FileHandle(forWritingTo: file))
        let configuration = URLSessionConfiguration.default
        // A cache would hold the whole resource in memory.
        configuration.urlCache = nil
        let session = URLSession(configuration: configuration, delegate: download, delegateQueue: nil)
        let task = session.dataTask(with: url)
        task.resume()
        session.finishTasksAndInvalidate()
        for await error in download.endings {
            if let error { throw error }
            return file
        }
        task.cancel()
        throw CancellationError()
    }

    func urlSession(_ session: URLSession, dataTask: URLSessionDataTask, didReceive data: Data) {
        do {
            try Self.requireSuccess(of: dataTask)
            try file.write(contentsOf: data)
        } catch {
            failure.withLock { $0 = $0 ?? error }
            dataTask.cancel()
        }
    }

    func urlSession(_ session: URLSession, task: URLSessionTask, didCompleteWithError error: (any Error)?) {
        do {
            if let error = failure.withLock(\.self) ?? error { throw error }
            try Self.requireSuccess(of: task)
            try file.close()
            ending.yield(nil)
        } catch {
            ending.yield(error)
        }
    }

    private static func requireSuccess(of task: URLSessionTask) throws {
        guard let status = (task.response as? HTTPURLResponse)?.statusCode, !(200..<300).contains(status) else {
            return
        }
        throw URLError(
            .badServerResponse, userInfo: [NSLocalizedDescriptionKey: "The server answered with status \(status)."])
    }
}
