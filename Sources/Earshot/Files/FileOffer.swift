import EarshotFiles
import EarshotProtocol
import EarshotSystem

/// Files that a member would send. Nothing touches the disk before they are accepted. Releasing an offer withdraws it.
public struct FileOffer: Sendable {
    private let receiver: TransferReceiver

    /// The sender.
    public var peer: Peer { stream.peer }
    /// What the sending app calls this offer; often empty.
    public var name: String { stream.name }
    /// What would arrive.
    public var summary: FileSummary { FileSummary(receiver.offer) }

    private var stream: ByteStream { receiver.input.stream }

    init(_ offer: TransferOffer, input: StreamReader) { receiver = TransferReceiver(offer: offer, input: input) }

    fileprivate init?(_ incoming: IncomingStream, session: Session) {
        let stream = ByteStream(incoming, session: session)
        do { self.init(try TransferOffer(decoding: incoming.header), input: StreamReader(stream)) } catch {
            stream.close(reason: error.what)
            return nil
        }
    }

    /// Receives the files, and returns when they are verified and synced under their names. Call it once.
    ///
    /// Nothing that exists is replaced. After an error or a cancellation, what has come stays in a hidden folder there,
    /// and the same offer from the same device goes on from it. A later transfer removes it after a week.
    /// - Parameters:
    ///   - folder: It is made if it is missing.
    ///   - progress: Called at the start, and then as data is written.
    /// - Throws: `diskFull`, `storage`, `disconnected` or `invalidData`.
    public func accept(into folder: String, progress: @Sendable (TransferProgress) -> Void = { _ in }) async throws
        -> TransferResult
    {
        try await receiver.run(into: folder, as: .newCopy, progress: progress)
    }

    /// As ``accept(into:progress:)``, but an offer that is an update is merged into the copy that the same device has
    /// delivered into this folder.
    ///
    /// Nothing is deleted. A file is replaced only if it still holds just what was delivered; otherwise both are kept.
    /// - Parameters:
    ///   - folder: It is made if it is missing.
    ///   - confirm: Asked once, when all has come, with the number of files that would be replaced, if there are any. If it
    ///     says no, both of each are kept.
    ///   - progress: Called at the start, and then as data is compared and written.
    public func acceptUpdate(
        into folder: String, confirm: @escaping @Sendable (Int) async -> Bool = { _ in true },
        progress: @Sendable (TransferProgress) -> Void = { _ in }
    ) async throws -> TransferResult {
        try await receiver.run(into: folder, as: summary.isUpdate ? .update(confirm) : .newCopy, progress: progress)
    }

    /// As ``accept(into:progress:)``, for files that are only passed on, from a folder that the caller then removes.
    /// - Parameters:
    ///   - folder: It is made if it is missing.
    ///   - progress: Called at the start, and then as data is written.
    ///   - stored: Called when the files are there. The sender waits for it, and fails if it throws. It hears the
    ///     reason of a ``Refusal``.
    public func accept(
        intoTemporary folder: String, progress: @Sendable (TransferProgress) -> Void = { _ in },
        stored: (TransferResult) async throws -> Void
    ) async throws -> TransferResult {
        try await receiver.run(into: folder, as: .temporaryCopy, progress: progress, stored: stored)
    }

    /// Turns the offer down, and gives the sender up to five seconds to hear it. Cancelling does not stop that.
    /// - Parameter reason: Shown to the sender; cut to 255 bytes.
    public func decline(reason: String = "") async {
        await stream.sayLast(TransferReply.failed(.declined, text: reason).encoded)
        stream.close()
    }

    /// Returns when the offer needs no answer any more: for a prompt to take itself down.
    ///
    /// Cancelling ends only the wait.
    public func waitUntilWithdrawn() async throws { try await stream.waitUntilClosed() }
}

extension Node {
    /// Removes what transfers have left in a folder and not come back for in a week. Accepting an offer does it too.
    ///
    /// It also forgets the deliveries of which nothing is left there. Cancelling does not stop it.
    public func removeAbandonedTransfers(in folder: String) async {
        try? await engine.scheduler.runBlocking { [engine] in
            let destination = try OpenFolder(path: folder)
            Staging.removeAbandoned(in: destination, includingTemporary: true)
            engine.deliveries(into: destination).prune(in: destination)
        }
    }
}

extension Session {
    /// The files that members offer. Call it before they can: with nothing to take them, offers are refused.
    public func fileOffers() -> Incoming<FileOffer> { Incoming(.files, in: self) { FileOffer($0, session: self) } }
}
