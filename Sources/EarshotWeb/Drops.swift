import Earshot
import EarshotApp
import EarshotFoundation
import EarshotHTTP

/// Files that the owner drops on the page. A browser does not tell their paths, so they are copied, and the copy is sent.
struct Drops: Sendable {
    let messenger: Messenger
    let guestSwitch: GuestSwitch
    /// For copies that need not outlast this run.
    let passingFolder: String
    let uploads = Uploads()

    /// - Returns: The answer that tells the page where to put the files.
    func begin(for conversation: ConversationID, isResumable: Bool) async throws -> [String: String] {
        if case .device = conversation, let folder = await messenger.outbox.makeFolderForCopy() {
            return try uploads.add(Upload(in: folder, limit: .none, isResumable: isResumable)) { upload in
                _ = try upload.seal()
                let paths = try await abandonable { Result { try upload.landing.publish().map(\.path) } }.get()
                do { try await messenger.send(paths, to: conversation, copy: .stored(folder: folder)) } catch {
                    try? FileManager.default.removeItem(atPath: folder)
                    throw error
                }
            }
        }
        return try uploads.add(Upload(in: passingFolder, limit: .none, onlyHolding: true, isResumable: isResumable)) {
            upload in
            if case .guest = conversation, let guests = guestSwitch.guests {
                return try await guests.offer(upload, to: conversation)
            }
            _ = try upload.seal()
            try await messenger.send(upload.paths, to: conversation, copy: .held(upload))
        }
    }
}
