/// What happens in a session, as its app is told.
package enum CoreEvent: Equatable, Sendable {
    case joined(NamedNode)
    case message(Payload, from: NamedNode)
    case interrupted(NamedNode)
    case resumed(NamedNode)
    indirect case left(NamedNode, Departure)
    /// A peer that the session tried to join by itself.
    indirect case couldNotJoin(NamedNode, Failure)
    /// So many events were dropped unread, all of them about things that were over.
    case skipped(Int)
}

/// How a link ended.
package struct Departure: Equatable, Sendable {
    package var reason: Reason
    package var text: String
    package var isOurDoing: Bool
    package var unconfirmed: Int
}

/// Names a message that the app has taken, and has yet to confirm or refuse.
package struct Ticket: Sendable {
    let link: LinkID
    let number: UInt64
}
