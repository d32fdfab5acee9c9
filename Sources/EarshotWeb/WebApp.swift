import Earshot
import EarshotApp

/// The app's face in a browser: the owner's listener on loopback and, if asked for, the guests' on the network.
public final class WebApp: Sendable {
    public struct Settings: Sendable {
        /// 0 is any free one.
        public var port: UInt16 = 0
        /// Nil for no guests.
        public var guestPort: UInt16?
        /// Where uploads wait, on a disk, until they are sent.
        public let uploadFolder: String

        public init(uploadFolder: String) { self.uploadFolder = uploadFolder }
    }

    private let owner: OwnerSite
    private let ownerServer: HTTPServer
    private let guestServer: HTTPServer?

    /// Starts listening. Then call ``run(showing:)``, which also stops it.
    public init(messenger: Messenger, settings: Settings) async throws {
        for folder in [settings.uploadFolder, messenger.settings.folder] {
            await messenger.node.removeAbandonedTransfers(in: folder)
        }
        let guests = settings.guestPort == nil ? nil : try GuestSite(messenger: messenger)
        let owner = OwnerSite(messenger: messenger, guests: guests, uploadFolder: settings.uploadFolder)
        self.owner = owner
        let socket = try SocketEnd.listen(isLoopbackOnly: true, port: settings.port)
        let loopbacks = messenger.node.interfaces.current.filter(\.isLoopback).map(\.name)
        let isConfined = messenger.node.chosenInterfaces?.allSatisfy(loopbacks.contains) ?? false
        let guestSocket = try settings.guestPort.map { try SocketEnd.listen(isLoopbackOnly: isConfined, port: $0) }
        ownerServer = try HTTPServer(owner, on: socket, certificate: nil)
        do {
            guestServer = try guestSocket.flatMap { socket in
                try guests.map { try HTTPServer($0, on: socket, certificate: $0.certificate) }
            }
        } catch {
            await ownerServer.stop()
            throw error
        }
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
    public func run(showing show: @escaping @Sendable (GuestAccess?) -> Void) async {
        async let _ = owner.keepShowingLinks()
        if let guests = owner.guests, let port = guestServer?.port {
            let (changes, change) = AsyncStream<Void>.makeStream(bufferingPolicy: .bufferingNewest(1))
            await withDiscardingTaskGroup { [owner] group in
                group.addTask { await guests.renewLinkAsItExpires() }
                group.addTask { for await _ in guests.renewals { change.yield() } }
                group.addTask { for await _ in owner.messenger.node.interfaces { change.yield() } }
                var shown: [String]?
                for await _ in changes {
                    let access = guests.access(port: port)
                    let urls = access.map { [$0.url] + $0.otherURLs } ?? []
                    guard exchange(&shown, with: urls) != urls else { continue }
                    owner.show(access)
                    show(access)
                }
            }
        } else {
            await waitForInterruption()
        }
        owner.guests?.endAllVisits()
        owner.uploads.cancelAll()
        for server in [ownerServer, guestServer] { await server?.stop() }
    }
}
