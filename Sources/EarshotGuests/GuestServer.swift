import Earshot
import EarshotFoundation
import EarshotHTTP

/// Lets browsers join a session. It serves the app's own web files, and `earshot.js` for them to import.
///
/// ```swift
/// let guests = try await GuestServer(for: session, serving: "web")
/// for await link in guests.links { print(link) }
/// ```
///
/// A browser that the session admits is a member like any other, whose `Peer.host` is this node. The server needs no
/// reference: it runs until the session is left, or it is stopped.
public final class GuestServer: Sendable {
    /// Where it listens, and how much guests may do.
    public struct Options: Sendable {
        /// The port; 0 for any. Nil is the one of the last run, so that bookmarks keep working, or else any that is free.
        public var port: UInt16?
        /// How long a link works. The next one comes when a fifth of that is left. With nil it lasts until ``renewLink()``.
        public var linkLifetime: Duration? = .seconds(600)
        /// How many guests may come from one IP address. Raise it for guests behind a router that hides theirs.
        public var guestsPerAddress = 8
        /// The most that one guest may have on its way as files, in each direction. With 0 it has no files.
        public var largestTransfer: Int64 = 256 << 20
        /// Where files wait between a browser and a member. By default it is `earshot` in the user's cache folder.
        var transferFolder = Home.cacheFolder
        /// Replaces the header `Content-Security-Policy`, which by default allows only what is in the folder.
        public var contentSecurityPolicy: String?

        public init() {}
    }

    /// Guests that have been let in, and are recognised when they come again.
    public struct RememberedGuest: Hashable, Sendable, Identifiable {
        /// The `id` of its `Peer`, at every visit.
        public let id: PeerID
        /// The last that it gave.
        public let name: String
    }

    /// Below the range from which Linux picks ports for outgoing connections, which could else take it between runs.
    private static let usualPorts: Range<UInt16> = 20_000..<30_000

    private let node: Node
    private let book: GuestBook
    private let visits: Visits
    private let linkSource: Links
    private let server: HTTPServer
    private let running: Task<Void, Never>

    /// Starts listening, with HTTPS, on the IPv4 addresses of the interfaces that the node uses.
    /// - Parameters:
    ///   - session: Its admission decides who gets in.
    ///   - folder: Holds `index.html`, and whatever that loads.
    ///   - options: The port and the limits.
    /// - Throws: `invalidArgument` if the folder is no good, `system` if the port is taken, or `storage`.
    public convenience init(for session: Session, serving folder: String, options: Options = Options()) async throws {
        let files = try WebFolder(folder, policy: options.contentSecurityPolicy)
        await session.node.removeAbandonedTransfers(in: options.transferFolder)
        try await self.init(for: session, serving: AppPages(files, of: session, options: options), options: options)
    }

    @_spi(Pages) public init(for session: Session, serving pages: any GuestPages, options: Options) async throws {
        guard options.guestsPerAddress >= 1, options.largestTransfer >= 0,
            options.linkLifetime ?? .seconds(1) >= .seconds(1)
        else {
            throw EarshotError(
                .invalidArgument,
                "guestsPerAddress must be at least 1, linkLifetime at least a second, and largestTransfer not negative."
            )
        }
        let (node, book) = (session.node, GuestBook(of: session.node))
        try await book.change { contents in
            if contents.certificate?.isUsable != true {
                contents.certificate = try Certificate(hosts: Links.hosts(of: node))
            }
            contents.port = contents.port ?? .random(in: Self.usualPorts)
        }
        guard let certificate = book.contents.certificate else { preconditionFailure("it has just been made") }
        let socket = try Self.listen(for: node, on: options.port, orLast: book.contents.port)
        let links = Links(
            of: node, port: SocketEnd.port(of: socket), fingerprint: certificate.fingerprint,
            lifetime: options.linkLifetime)
        let visits = Visits(of: session, pages: pages, book: book, guestsPerAddress: options.guestsPerAddress)
        let fromOneAddress =
            min(options.guestsPerAddress, GuestLimits.visits) * GuestLimits.connectionsForEachGuestOfAnAddress
        let server = try HTTPServer(
            Door(of: node, pages: pages, links: links, visits: visits, book: book), on: socket,
            certificate: certificate, connections: (GuestLimits.connections, max(16, fromOneAddress)))
        (self.node, self.book, self.visits, linkSource, self.server) = (node, book, visits, links, server)
        session.beforeLeaving { [weak visits] in
            await withDiscardingTaskGroup { tasks in
                for (_, attendant) in visits?.all ?? [] { tasks.addTask { await attendant.hostIsLeaving() } }
            }
        }
        running = Task {
            async let _ = links.keepCurrent()
            for await _ in session.members {}
            await visits.endAll()
            await server.stop()
        }
    }

    /// The port that it listens on.
    public var port: UInt16 { server.port }

    /// The link at this moment. Nil while this device has no IPv4 address.
    public var link: GuestLink? { linkSource.current }

    /// The link now, and each new one, until the server stops. Any number of tasks may iterate.
    public var links: some AsyncSequence<GuestLink, Never> & Sendable { linkSource.changes().compactMap { $0 } }

    /// As ``links``, with nil for the times in between.
    @_spi(Pages) public var linkChanges: AsyncStream<GuestLink?> { linkSource.changes() }

    /// Replaces the link, so that nobody can ask to join with the old one. Guests that are in stay.
    public func renewLink() { linkSource.renew() }

    /// Those that came last are last. A node with a throw-away identity remembers them only for this run.
    public var rememberedGuests: [RememberedGuest] {
        book.contents.guests.map { RememberedGuest(id: StandIn.id(for: $0.identity, at: node), name: $0.name) }
    }

    /// Removes a guest if it is here, and ends its bookmark. Removing it from the session does the same.
    ///
    /// With a valid link, its browser can ask again as a stranger. Cancelling does not stop it.
    /// - Throws: `storage`.
    public func forget(_ guest: PeerID) async throws {
        let entries = book.contents.guests + visits.all.map(\.visit.entry)
        guard let token = entries.first(where: { StandIn.id(for: $0.identity, at: node) == guest })?.token else {
            return
        }
        await visits[token]?.visit.end(.removed)
        try await book.forget(token: token)
        // It may have come back meanwhile.
        await visits[token]?.visit.end(.removed)
    }

    /// Ends every guest's visit, and frees the port. The guests stay remembered. Cancelling does not stop it.
    public func stop() async {
        running.cancel()
        await running.value
    }

    private static func listen(for node: Node, on port: UInt16?, orLast last: UInt16?) throws -> Int32 {
        let loopbacks = node.interfaces.current.filter(\.isLoopback).map(\.name)
        let isConfined = node.chosenInterfaces?.allSatisfy(loopbacks.contains) ?? false
        do { return try SocketEnd.listen(isLoopbackOnly: isConfined, port: port ?? last ?? 0) } catch {
            guard port == nil else { throw error }
            node.log(.error, "The guests' usual port is in use, so their bookmarks do not lead to this run.")
            return try SocketEnd.listen(isLoopbackOnly: isConfined, port: 0)
        }
    }
}
