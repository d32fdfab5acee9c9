import EarshotProtocol

/// Which of the app's closures and loops take what comes to a node. It keeps the core told.
final class AppHandlers {
    typealias Decide = @Sendable (Decision) async -> Bool

    /// One session's. Release them outside the lock, since that may end other sessions.
    struct Closures {
        var admit: Decide?
        var admitGuests: Decide?
        var lastCheck: Decide?
        fileprivate var lastTasks: [@Sendable () async -> Void] = []
        fileprivate var requests: [String?: RequestHandler] = [:]

        init() {}

        fileprivate func closure(for kind: Decision.Kind) -> Decide? {
            switch kind {
            case .invitation, .introduction, .nearby: admit
            case .ownGuest, .guests: admitGuests
            case .lastCheck: lastCheck
            }
        }
    }

    private struct Taken<What: Hashable>: Hashable {
        let session: SessionID
        let what: What
    }

    private let core: NodeCore
    private let waiters: Waiters
    private var closures: [SessionID: Closures] = [:]
    private var invitationTakers = Counts<String>()
    private var streamTakers = Counts<Taken<StreamKind>>()
    private var protocolTakers = Counts<Taken<String>>()
    /// By kind of message; nil is the events.
    private var readers: Set<Taken<String?>> = []
    private(set) var runningRequests = 0

    init(core: NodeCore, waiters: Waiters) {
        self.core = core
        self.waiters = waiters
    }

    // MARK: Closures

    func add(_ new: Closures, to session: SessionID) { closures[session] = new }
    func removeClosures(of session: SessionID) -> Closures? { closures.removeValue(forKey: session) }
    func removeAllClosures() -> [Closures] { Array(exchange(&closures, with: [:]).values) }

    func add(lastTask: @escaping @Sendable () async -> Void, to session: SessionID) {
        closures[session]?.lastTasks.append(lastTask)
    }

    func lastTasks(of sessions: [SessionID]) -> [@Sendable () async -> Void] {
        sessions.flatMap { closures[$0]?.lastTasks ?? [] }
    }

    /// A nil kind is any that has no handler of its own. Gives the one that it replaces.
    func setHandler(_ handler: @escaping RequestHandler, for kind: String?, in session: SessionID) -> RequestHandler? {
        let replaced = closures[session]?.requests.updateValue(handler, forKey: kind)
        let kinds = closures[session]?.requests.keys.map(\.self) ?? []
        core.setHandles(.request, true, names: kinds.contains(nil) ? nil : Set(kinds.compactMap(\.self)), in: session)
        return replaced
    }

    /// The pending decisions that have a closure to make them.
    var decisionsToMake: [(decision: Decision, decide: Decide)] {
        core.pendingDecisions.compactMap { decision in
            decision.session.flatMap { closures[$0]?.closure(for: decision.kind) }.map { (decision, $0) }
        }
    }

    /// Follow each with ``requestEnded(_:)``.
    func takeRequests() -> [(request: IncomingStream, serve: RequestHandler?)] {
        let requests = core.openSessions.flatMap { session in
            AnyIterator { [core] in core.nextStream(.request, in: session) }
                .map { (request: $0, serve: closures[session]?.requests[$0.name] ?? closures[session]?.requests[nil]) }
        }
        runningRequests += requests.count
        return requests
    }

    func requestEnded(_ request: IncomingStream) {
        core.streams.close(request.handle, .notListening)
        runningRequests -= 1
        if runningRequests == 0 { waiters.raise(.handlersEnded) }
    }

    // MARK: Loops

    func countInvitationTakers(of service: String, change: Int) {
        invitationTakers.add(service, change)
        core.setHandledServices(Set(invitationTakers.keys))
    }

    func countStreamTakers(of kind: StreamKind, in session: SessionID, change: Int) {
        core.setHandles(kind, streamTakers.add(Taken(session: session, what: kind), change), in: session)
    }

    func countStreamTakers(ofProtocol name: String, in session: SessionID, change: Int) {
        protocolTakers.add(Taken(session: session, what: name), change)
        let names = Set(protocolTakers.keys.filter { $0.session == session }.map(\.what))
        core.setHandles(.named, !names.isEmpty, names: names, in: session)
    }

    /// False if another loop reads that kind already.
    func beginReading(_ kind: String?, in session: SessionID) -> Bool {
        guard readers.insert(Taken(session: session, what: kind)).inserted else { return false }
        if kind == nil { core.setReadingEvents(true, in: session) }
        return true
    }

    func endReading(_ kind: String?, in session: SessionID) {
        readers.remove(Taken(session: session, what: kind))
        if kind == nil { core.setReadingEvents(false, in: session) }
    }
}
