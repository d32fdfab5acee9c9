import EarshotApp
import EarshotHTTP
import EarshotLibC
import EarshotLocking

/// Files that wait for a guest to download them: one by one, or all as one archive.
final class GuestOffer: Sendable {
    private struct State {
        /// How far each download has come without a gap. Nil is the archive.
        var reached: [Int?: Int64] = [:]
        var packing: Task<Void, any Error>?
    }

    /// A browser cannot download a folder, so its items are the files.
    let transfer: Transfer
    private let upload: Upload
    private let archivePath: String
    private let archiveName: String
    private let state = Lock(State())

    init(_ upload: Upload) throws {
        let contents = try upload.seal()
        guard contents.fileCount > 0 else { throw AppError("invalidArgument", "There is no file in that to send.") }
        var transfer = Transfer(contents)
        transfer.items = contents.files.map { Transfer.Item(path: "\(upload.landing.path)/\($0)", name: $0) }
        (transfer.itemCount, transfer.bytes) = (contents.fileCount, 0)
        (self.transfer, self.upload) = (transfer, upload)
        archivePath = "\(upload.landing.path)/\(Secret().text).zip"
        archiveName = "\(contents.nameCount == 1 ? contents.names[0] : counted(contents.fileCount, "file")).zip"
    }

    /// Ends the downloads too.
    func withdraw() {
        truncate(archivePath, 0)
        upload.withdraw()
    }

    /// - Parameters:
    ///   - index: Nil is the archive, which is packed at the first request. As a file, it resumes as any other does.
    ///   - request: For its `Range`.
    ///   - fetched: Called when the browser has read it to its end, having had all that comes before.
    func download(item index: Int?, for request: HTTPRequest, fetched: @escaping @Sendable () -> Void) async throws
        -> HTTPResponse
    {
        var (path, name) = (archivePath, archiveName)
        if let index {
            guard transfer.items.indices.contains(index), let stored = transfer.items[index].path else {
                throw HTTPError.notFound
            }
            (path, name) = (stored, transfer.items[index].name)
        } else {
            try await pack()
        }
        var response = try HTTPResponse.download(path, named: name, for: request, mayShow: true)
        // A picture or a film that the page shows has not been saved.
        guard request.query["preview"] == nil, !["image", "video"].contains(request.headers["sec-fetch-dest"]),
            response.status != 416, let part = response.filePart,
            part.lowerBound <= state.withLock({ $0.reached[index] ?? 0 })
        else { return response }
        response.wasSent = { [self] end in state.withLock { $0.reached[index] = max($0.reached[index] ?? 0, end) } }
        if part.upperBound == Transfer.Item(path: path).size { response.wasRead = fetched }
        return response
    }

    private func pack() async throws {
        let packing = state.withLock { state in
            state.packing =
                state.packing
                ?? Task { [upload, archivePath] in
                    try await abandonable { Result { try ZipArchive.write(upload.paths, to: archivePath) } }.get()
                }
            return state.packing
        }
        do { try await packing?.value } catch {
            // The disk may have room the next time.
            state.withLock { $0.packing = nil }
            throw error
        }
    }
}
