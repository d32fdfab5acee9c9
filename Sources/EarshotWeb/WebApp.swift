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
        let guestSwitch = await GuestSwitch(messenger: messenger, port: settings.guestPort)
        let owner = OwnerSite(messenger: messenger, guestSwitch: guestSwitch, uploadFolder: settings.uploadFolder)
        self.owner = owner
        if settings.hasGuests { try await guestSwitch.set(true) }
        ownerServer = try HTTPServer(owner, on: socket, certificate: nil)
        await messenger.updates.observe { [weak owner] update in
            owner?.show(update)
            guestSwitch.guests?.show(update)
        }
    }

    /// Whoever has it can do all that the owner can.
    public var url: String { address(owner.token) }

    /// An address that leads to ``url`` once, and is safe on a command line.
    public func makeOpeningURL() -> String { address(owner.makeOpener()) }

    public var port: UInt16 { ownerServer.port }
    /// The guests' link now, and each new one. Nil with no guests.
    public var guestLinks: AsyncStream<GuestLink?>? { owner.guestSwitch.guests?.server.linkChanges }

    /// Has the page ask which devices these files are for.
    public func select(_ paths: [String]) async throws { try await owner.select(paths) }

    private func address(_ secret: Secret) -> String { "http://127.0.0.1:\(ownerServer.port)/\(secret.text)/" }

    /// Serves until the task is cancelled.
    /// - Parameter show: Gets the guests' link at the start, and each new one. Nil while this device has no address.
    @MainActor public func run(showing show: @escaping @Sendable (GuestLink?) -> Void) async {
        let (guestSwitch, messenger) = (owner.guestSwitch, owner.messenger)
        guestSwitch.follow { [owner] link in
            owner.show(link)
            if guestSwitch.guests != nil { show(link) }
        }
        // A port that is taken now must not keep the rest from running.
        do { if messenger.switches.isOn(.guests) { try await guestSwitch.set(true) } } catch {
            messenger.updates.tell(AppError(error).message, isProblem: true)
        }
        await waitForInterruption()
        try? await guestSwitch.set(false)
        owner.drops.uploads.close()
        await ownerServer.stop()
    }
}
