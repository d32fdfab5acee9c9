import Earshot
import EarshotApp
@_spi(Pages) import EarshotGuests
import EarshotHTTP

/// The app's face in a browser: the owner's listener on loopback and, if asked for, the guests' on the network.
public final class WebApp: Sendable {
    public struct Settings: Sendable {
        /// 0 is any free one.
        public var port: UInt16 = 0
        public var hasGuests = false
        /// Nil is that of the last run.
        public var guestPort: UInt16?
        /// Where uploads wait, on a disk, until they are sent.
        public let uploadFolder: String

        public init(uploadFolder: String) { self.uploadFolder = uploadFolder }
    }

    private let owner: OwnerSite
    private let ownerServer: HTTPServer

    /// Starts listening. Then call ``run(showing:)``, which also stops it.
    public init(messenger: Messenger, settings: Settings) async throws {
        for folder in [settings.uploadFolder, messenger.settings.folder] {
            await messenger.node.removeAbandonedTransfers(in: folder)
        }
        let socket = try SocketEnd.listen(isLoopbackOnly: true, port: settings.port)
        let guests = try await settings.hasGuests ? Guests(messenger: messenger, port: settings.guestPort) : nil
        let owner = OwnerSite(messenger: messenger, guests: guests, uploadFolder: settings.uploadFolder)
        self.owner = owner
        ownerServer = try HTTPServer(owner, on: socket, certificate: nil)
        await messenger.observe { [weak owner] update in
            owner?.show(update)
            owner?.guests?.show(update)
        }
    }

    /// Whoever has it can do all that the owner can.
    public var url: String { address(owner.token) }

    /// An address that leads to ``url`` once, and is safe on a command line.
    public func makeOpeningURL() -> String { address(owner.makeOpener()) }

    private func address(_ secret: Secret) -> String { "http://127.0.0.1:\(ownerServer.port)/\(secret.text)/" }

    /// Serves until the task is cancelled.
    /// - Parameter show: Gets the guests' link at the start, and each new one. Nil while this device has no address.
    public func run(showing show: @escaping @Sendable (GuestLink?) -> Void) async {
        async let _ = owner.keepShowingLinks()
        if let guests = owner.guests?.server {
            for await link in guests.linkChanges {
                owner.show(link)
                show(link)
            }
            await guests.stop()
        } else {
            await waitForInterruption()
        }
        owner.uploads.close()
        await ownerServer.stop()
    }
}
