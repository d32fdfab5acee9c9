package enum CoreEvent: Equatable, Sendable {
    case joined(NamedNode)
    case message(Payload, from: NamedNode)
    case interrupted(NamedNode)
    case resumed(NamedNode)
    indirect case left(NamedNode, Departure)
    /// A peer that the session tried to join by itself.
    indirect case couldNotJoin(NamedNode, Failure)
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
        case messages(MessageRun, Link)
        indirect case notice(CoreEvent)
    }

    private var entries = Queue<Entry>()
    /// The run that is being taken, which comes before all entries.
    private var run: MessageRun?
    private var linkOfRun: Link?
    private var notices = 0
    private var smallBytes = 0
    private(set) var largeBytes = 0
    private(set) var count = 0

    var isEmpty: Bool { count == 0 }
    var hasRoomForNotices: Bool { notices < Limits.unreadNotices }

    /// Members that have left may leave a window behind each, so churn alone could grow the queue for ever.
    func hasRoomForMember(limit: Int) -> Bool { hasRoomForNotices && smallBytes / Limits.window <= limit }

    mutating func append(_ entry: Entry) {
        switch entry {
        case .message(let payload, _): weigh(messageOfSize: payload.bytes.count, sign: 1)
        case .messages(let run, _): (count, smallBytes) = (count + run.count, smallBytes + run.charge)
        case .notice: (count, notices) = (count + 1, notices + 1)
        }
        entries.append(entry)
    }

    /// Nil unless a message is next.
    mutating func popMessage() -> (payload: Payload, link: Link)? {
        guard let link = linkOfRun, let payload = run?.popFirst() else { return popMessageOfNextEntry() }
        if run?.count == 0 { (run, linkOfRun) = (nil, nil) }
        weigh(messageOfSize: payload.bytes.count, sign: -1)
        return (payload, link)
    }

    /// Nil unless a notice is next.
    mutating func popNotice() -> CoreEvent? {
        guard linkOfRun == nil, case .notice(let event) = entries.first else { return nil }
        entries.popFirst()
        (count, notices) = (count - 1, notices - 1)
        return event
    }

    private mutating func popMessageOfNextEntry() -> (payload: Payload, link: Link)? {
        switch entries.first {
        case .message(let payload, let link):
            entries.popFirst()
            weigh(messageOfSize: payload.bytes.count, sign: -1)
            return (payload, link)
        case .messages(let next, let link):
            entries.popFirst()
            (run, linkOfRun) = (next, link)
            return popMessage()
        case .notice, nil:
            return nil
        }
    }

    private mutating func weigh(messageOfSize size: Int, sign: Int) {
        count += sign
        if Outbox.needsReservation(size: size) {
            largeBytes += sign * size
        } else {
            smallBytes += sign * Outbox.charge(size: size)
        }
    }
}
