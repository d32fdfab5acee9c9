package enum CoreEvent: Equatable, Sendable {
    case joined(NamedNode)
    case message(Payload, from: NamedNode)
    case interrupted(NamedNode)
    case resumed(NamedNode)
    case left(NamedNode, Departure)
    /// A peer that the session tried to join by itself.
    case couldNotJoin(NamedNode, Failure)
}

package struct Departure: Equatable, Sendable {
    package var reason: Reason
    package var text: String
    package var isOurDoing: Bool
    package var unconfirmed: Int
}

/// A session's unread events, and what they weigh. Windows bound the messages; admission stops when the rest pile up.
struct EventQueue {
    enum Entry {
        case message(Payload, Link)
        case notice(CoreEvent)
    }

    private var entries = Queue<Entry>()
    private var notices = 0
    private var smallBytes = 0
    private(set) var largeBytes = 0

    var count: Int { entries.count }
    var isEmpty: Bool { entries.isEmpty }
    var hasRoomForNotices: Bool { notices < Limits.unreadNotices }

    /// Members that have left may leave a window behind each, so churn alone could grow the queue for ever.
    func hasRoomForMember(limit: Int) -> Bool { hasRoomForNotices && smallBytes / Limits.window <= limit }

    mutating func append(_ entry: Entry) {
        weigh(entry, sign: 1)
        entries.append(entry)
    }

    mutating func popFirst() -> Entry? {
        guard let entry = entries.popFirst() else { return nil }
        weigh(entry, sign: -1)
        return entry
    }

    private mutating func weigh(_ entry: Entry, sign: Int) {
        switch entry {
        case .notice:
            notices += sign
        case .message(let payload, _) where Outbox.needsReservation(size: payload.bytes.count):
            largeBytes += sign * payload.bytes.count
        case .message(let payload, _):
            smallBytes += sign * Outbox.charge(size: payload.bytes.count)
        }
    }
}
