import Earshot
import EarshotHTTP
import EarshotLocking

/// The guests that are here or wait to be let in, by the digests of their tokens. It keeps them within their limits.
final class Visits: Sendable {
    typealias Attended = (visit: Visit, attendant: any Attendant)

    private struct State {
        var open: [String: Attended] = [:]
        /// Those that are still saying goodbye.
        var parting: [Visit] = []
        var endings: [(token: String, ending: Visit.Ending)] = []
        var knocks: [String: Pace] = [:]
        var isClosed = false
    }

    private let session: Session
    private let pages: any GuestPages
    private let book: GuestBook
    private let guestsPerAddress: Int
    private let state = Lock(State())

    init(of session: Session, pages: any GuestPages, book: GuestBook, guestsPerAddress: Int) {
        (self.session, self.pages, self.book, self.guestsPerAddress) = (session, pages, book, guestsPerAddress)
    }

    var all: [Attended] { Array(state.withLock(\.open).values) }
    subscript(token: String) -> Attended? { state.withLock { $0.open[token] } }

    /// How a guest's last visit has ended, if that was not long ago.
    func ending(of token: String) -> Visit.Ending? { state.withLock { $0.endings.last { $0.token == token }?.ending } }

    /// Whether a page that was loaded under this link is still open there. It may load more of its files at any time.
    func hasGuest(by link: String, from address: String) -> Bool {
        all.contains { $0.visit.address == address && $0.visit.link == link }
    }

    /// It does nothing for a guest that is here. One that is returning comes by no link.
    func begin(_ given: GuestBook.Entry, from address: String, by link: String?) async throws {
        guard try state.withLock({ try needsVisit(given, from: address, in: $0) }) else { return }
        let pace = state.withLock { state in
            let pace = state.knocks[address] ?? Pace(burst: GuestLimits.knockingTime)
            state.knocks = state.knocks.filter { !$1.isIdle }.merging([address: pace]) { $1 }
            return pace
        }
        try await pace.wait(toPay: GuestLimits.knockingTime / guestsPerAddress)
        let standIn = try await StandIn(named: distinct(given), identifiedBy: given.identity, for: session)
        let visit = Visit(standIn, of: session, entry: given, from: address, by: link)
        let isNeeded = Result {
            try state.withLock { state in
                guard try needsVisit(given, from: address, in: state) else { return false }
                let attendant = pages.attendant(for: visit)
                state.open[given.token] = (visit, attendant)
                visit.start(with: attendant, book: book, isReturning: link == nil) { self.remove(visit, for: $0) }
                return true
            }
        }
        guard (try? isNeeded.get()) != true else { return }
        await standIn.session.node.shutdown()
        _ = try isNeeded.get()
    }

    func endAll() async {
        let visits = state.withLock { state in
            state.isClosed = true
            return state.open.values.map(\.visit) + state.parting
        }
        await withDiscardingTaskGroup { tasks in for visit in visits { tasks.addTask { await visit.end(.hostLeft) } } }
    }

    private func needsVisit(_ guest: GuestBook.Entry, from address: String, in state: State) throws -> Bool {
        guard !state.isClosed else { throw HTTPError("hostLeft", Visit.Ending.hostLeft.message) }
        guard state.open[guest.token] == nil else { return false }
        let visits = state.open.values.map(\.visit)
        guard visits.count(where: { $0.address == address }) < guestsPerAddress else {
            throw HTTPError(429, "busy", "Too many guests have come from your address. \(guestsPerAddress) may.")
        }
        guard visits.count + state.parting.count < GuestLimits.visits,
            visits.count(where: { !$0.isAdmitted }) < GuestLimits.knocks
        else { throw HTTPError(429, "busy", "Too many guests are here, or waiting. Try again later.") }
        return true
    }

    /// Where guests see each other, none gets a name that is in use. In a star, that would tell it who else is here.
    private func distinct(_ guest: GuestBook.Entry) -> String {
        guard session.topology == .mesh else { return guest.name }
        let own = StandIn.id(for: guest.identity, at: session.node)
        let others = (session.members.current + all.map(\.visit.peer) + [session.node.peer]).filter { $0.id != own }
        let taken = Set(others.map { $0.name.lowercased() })
        var (stem, number, name) = (guest.name, 1, guest.name)
        while taken.contains(name.lowercased()) {
            number += 1
            while !Node.isValid(name: "\(stem) (\(number))") { stem.removeLast() }
            name = "\(stem) (\(number))"
        }
        return name
    }

    private func remove(_ visit: Visit, for ending: Visit.Ending) {
        state.withLock { state in
            state.open[visit.entry.token] = nil
            state.parting.append(visit)
            state.endings = (state.endings + [(visit.entry.token, ending)]).suffix(GuestLimits.endings)
        }
        Task {
            await visit.end(ending)
            state.withLock { $0.parting.removeAll { $0 === visit } }
        }
    }
}
