import Earshot
import EarshotHTTP
import EarshotLocking

/// One run of one guest, from its knock until it has left. It owns the guest's stand-in.
@_spi(Pages) public final class Visit: Sendable {
    /// Why a visit is over, in words for the guest.
    public struct Ending: Sendable, Encodable, Equatable {
        public static let left = Ending(code: "left", message: "You have left.")
        public static let removed = Ending(code: "removed", message: "The host has removed you.")
        public static let hostLeft = Ending(code: "hostLeft", message: "The host has stopped.")

        public let code: String
        public let message: String
    }

    private struct State {
        var isAdmitted = false
        var isToBeForgotten = false
        var requests = 0
        var wantedEnding: Ending?
        /// Ends when the guest has been told how its leaving went.
        var goodbyes: AsyncStream<Void>?
        var stay: Task<Ending, Never>?
        var run: Task<Void, Never>?
    }

    private let standIn: StandIn
    private let host: Session
    let entry: GuestBook.Entry
    /// The IP address that it knocked from.
    let address: String
    /// The digest of the link that it came by, if it is new.
    let link: String?
    private let pace = Pace(burst: .seconds(1))
    private let state = Lock(State())
    private let presence = AsyncStream<Bool>.makeStream(bufferingPolicy: .bufferingNewest(1))

    init(_ standIn: StandIn, of host: Session, entry: GuestBook.Entry, from address: String, by link: String?) {
        self.link = link
        (self.standIn, self.host, self.entry, self.address) = (standIn, host, entry, address)
    }

    /// The guest's own side of the session.
    public var session: Session { standIn.session }
    public var peer: Peer { standIn.peer }
    public var isAdmitted: Bool { state.withLock(\.isAdmitted) }

    /// While the browser is away, all members see the guest as interrupted.
    public func setPresent(_ isPresent: Bool) { presence.continuation.yield(isPresent) }

    /// Returns when it is over. An ending that came first stands.
    /// A guest that is removed is always forgotten.
    public func end(_ ending: Ending, forgetting: Bool = false) async {
        let (stay, run) = state.withLock { state in
            state.isToBeForgotten = state.isToBeForgotten || forgetting
            state.wantedEnding = state.wantedEnding ?? ending
            return (state.stay, state.run)
        }
        stay?.cancel()
        await run?.value
    }

    /// Says the guest's goodbyes after what it has sent. `report` gets what was lost, before the visit ends.
    func leave(report: ((any Error)?) -> Void) async {
        let (goodbyes, said) = AsyncStream<Void>.makeStream()
        state.withLock { $0.goodbyes = goodbyes }
        do {
            try await session.leave()
            report(nil)
        } catch {
            report(error)
        }
        said.finish()
        await end(.left)
    }

    /// Counts a request until it has ended, and holds the guest to its rate.
    func admit(_ request: HTTPRequest) async throws {
        request.whenEnded { self.state.withLock { $0.requests -= 1 } }
        let count = state.withLock { state in
            state.requests += 1
            return state.requests
        }
        guard count <= GuestLimits.requestsOfOneGuest else {
            throw HTTPError(429, "busy", "A guest may have \(GuestLimits.requestsOfOneGuest) requests open at once.")
        }
        try await waitForTurn(actions: 1, bytes: 0)
    }

    func waitForTurn(actions: Int, bytes: Int) async throws {
        try await pace.wait(
            toPay: max(.seconds(actions) / GuestLimits.actionsPerSecond, .seconds(bytes) / GuestLimits.bytesPerSecond))
    }

    /// - Parameters:
    ///   - attendant: Hears how it goes.
    ///   - book: Has the guest from when it is admitted until it is removed.
    ///   - isReturning: Whether the book has it already.
    ///   - ended: Called before the attendant hears of the end.
    func start(
        with attendant: any Attendant, book: GuestBook, isReturning: Bool, ended: @escaping @Sendable (Ending) -> Void
    ) {
        let stay = Task { await self.stay(with: attendant, book: book, isReturning: isReturning) }
        let run = Task {
            let outcome = await stay.value
            if let goodbyes = state.withLock(\.goodbyes) { for await _ in goodbyes {} }
            let ending = state.withLock(\.wantedEnding) ?? outcome
            if ending == .removed || state.withLock(\.isToBeForgotten) {
                await record { try await book.forget(token: entry.token) }
            }
            ended(ending)
            await attendant.ended(ending)
            await part(as: ending)
        }
        state.withLock { state in
            (state.stay, state.run) = (stay, run)
            if state.wantedEnding != nil { stay.cancel() }
        }
    }

    private func stay(with attendant: any Attendant, book: GuestBook, isReturning: Bool) async -> Ending {
        do { try await standIn.join(isReturning: isReturning) } catch { return Ending(refusal: error) }
        await record { try await book.remember(entry) }
        state.withLock { $0.isAdmitted = true }
        await attendant.admitted()
        async let _ = followPresence()
        do { return Ending(try await standIn.waitUntilLeft()) } catch {
            // The host's last messages come before its goodbye, which a guest that is away does not hear.
            for await states in session.states where states[host.node.peer] != .connected { break }
            return .hostLeft
        }
    }

    private func followPresence() async {
        for await isPresent in presence.stream {
            if isPresent { try? await session.node.resume() } else { await session.node.suspend() }
        }
    }

    private func part(as ending: Ending) async {
        if ending == .removed, host.members.current.contains(peer) { try? await host.remove(peer) }
        // The page has been told that what was on its way is lost, and so have the members.
        try? await session.leave()
        // A suspended stand-in has told nobody.
        host.disconnect(peer)
        await session.node.shutdown()
    }

    private func record(_ change: () async throws -> Void) async {
        do { try await change() } catch { host.node.log(.error, "The list of guests cannot be kept: \(error)") }
    }
}

extension Visit.Ending {
    fileprivate init(refusal error: any Error) {
        switch (error as? EarshotError)?.code {
        case .removed: self = .removed
        case .declined: self.init(code: "declined", message: "The host has not let you in.")
        case .timedOut: self.init(code: "timedOut", message: "The host has not answered in time.")
        case .sessionFull, .busy: self.init(code: "sessionFull", message: "There is no room for another guest.")
        default: self = .hostLeft
        }
    }

    fileprivate init(_ departure: Departure) {
        switch departure.cause {
        case .removed: self = .removed
        case .left where departure.isLocal: self.init(code: "disconnected", message: "The host has disconnected you.")
        case .left: self = .left
        case .protocolViolation: self.init(code: "invalidData", message: "The host hung up: \(departure.reason).")
        default: self.init(code: "lost", message: "You were away for too long.")
        }
    }
}
