/// A session's unread datagrams: a queue for each kind that the app subscribes to, and one for all others.
///
/// When a loop falls behind, the oldest of its own go, since with datagrams the newest matter most.
struct DatagramQueues {
    typealias Datagram = (payload: Payload, sender: NamedNode, dropped: DropCount)

    /// How many of one sender's have been pushed out unread.
    final class DropCount {
        fileprivate(set) var value = 0
    }

    private struct Recent {
        var datagrams = Queue<Datagram>()
        var charge = 0
        var subscriptions = 0

        mutating func append(_ datagram: Datagram) {
            datagrams.append(datagram)
            charge += Window.charge(size: datagram.payload.bytes.count)
            while charge > Limits.window { popFirst()?.dropped.value += 1 }
        }

        mutating func popFirst() -> Datagram? {
            guard let first = datagrams.popFirst() else { return nil }
            charge -= Window.charge(size: first.payload.bytes.count)
            return first
        }
    }

    private var others = Recent()
    private var subscribed: [String: Recent] = [:]

    mutating func append(_ datagram: Datagram) {
        if datagram.payload.format.kind.flatMap({ subscribed[$0]?.append(datagram) }) == nil { others.append(datagram) }
    }

    mutating func popFirst(ofKind kind: String?) -> Datagram? {
        guard let kind else { return others.popFirst() }
        return subscribed[kind]?.popFirst()
    }

    mutating func changeSubscriptions(to kind: String, by change: Int) {
        let count = (subscribed[kind]?.subscriptions ?? 0) + change
        let moving: Recent? =
            if count == 0 {
                subscribed.removeValue(forKey: kind)
            } else if subscribed[kind] == nil {
                exchange(&others, with: Recent())
            } else {
                nil
            }
        if count > 0 { subscribed[kind, default: Recent()].subscriptions = count }
        for datagram in moving?.datagrams ?? Queue() { append(datagram) }
    }
}
