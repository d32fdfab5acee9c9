/// Keeps one link's unread messages of one kind from using up the window that its other kinds need.
///
/// While several loops read a session, each loop's messages are *set aside*: their credit goes back before they are
/// taken. When too many are, a filter asks the sender to hold that loop's kinds back. With one loop, none of this
/// happens, and the window alone is the back-pressure.
struct WindowShares {
    /// What the link has unread in one queue of the mailbox.
    private struct Share {
        var charge = 0
        /// The part of `charge` whose credit has gone back.
        var setAside = 0
        var largeBytes = 0
    }

    private var shares = [Share()]
    private(set) var filter = KindFilter.all

    var totalCharge: Int { shares.reduce(0) { $0 + $1.charge } }

    func weight(in queues: [Int]) -> Int {
        queues.reduce(0) { $0 + ($1 < shares.count ? shares[$1].charge + shares[$1].largeBytes : 0) }
    }

    mutating func add(charge: Int, to queue: Int) {
        while shares.count <= queue { shares.append(Share()) }
        shares[queue].charge += charge
    }

    mutating func add(size: Int, to queue: Int) {
        let isLarge = Window.needsReservation(size: size)
        add(charge: isLarge ? 0 : Window.charge(size: size), to: queue)
        if isLarge { shares[queue].largeBytes += size }
    }

    /// Gives the credit that is still owed for it.
    @inline(__always)
    mutating func remove(size: Int, from queue: Int) -> Int {
        guard !Window.needsReservation(size: size) else {
            shares[queue].largeBytes -= size
            return 0
        }
        return remove(charge: Window.charge(size: size), from: queue)
    }

    @inline(__always)
    mutating func remove(charge: Int, from queue: Int) -> Int {
        var share = shares[queue]
        let returned = min(charge, share.setAside)
        share.charge -= charge
        share.setAside -= returned
        shares[queue] = share
        return charge - returned
    }

    mutating func move(size: Int, from source: Int, to destination: Int) {
        guard Window.needsReservation(size: size) else {
            return move(charge: Window.charge(size: size), from: source, to: destination)
        }
        shares[source].largeBytes -= size
        add(size: size, to: destination)
    }

    mutating func move(charge: Int, from source: Int, to destination: Int) {
        let owed = remove(charge: charge, from: source)
        add(charge: charge, to: destination)
        shares[destination].setAside += charge - owed
    }

    /// Sets aside what may be, and brings the filter up to date. Gives the credit to return.
    /// - Parameters:
    ///   - readers: Every queue belongs to one.
    ///   - isFilterKnown: Whether the sender has the filter. Until then, more credit would only bring more of the same.
    mutating func rebalance(among readers: [Mailbox.Reader], isFilterKnown: Bool) -> Int {
        let reading = readers.count(where: \.isReading)
        var credit = 0
        var held: [String?] = []
        for reader in readers where reading > (reader.isReading ? 1 : 0) {
            let wasHeld = !filter.allows(kind: reader.kind)
            if reader.isReading, weight(in: reader.queues) > Limits.window / (wasHeld ? 4 : 2) {
                held.append(reader.kind)
            }
            let growsNoMore = !reader.isReading || (wasHeld && isFilterKnown)
            credit += setAside(in: reader.queues, upTo: growsNoMore ? Limits.setAside : Limits.window / 2)
        }
        if held.contains(nil) {
            filter = KindFilter(isAllowList: true, kinds: readers.compactMap(\.kind).filter { !held.contains($0) })
        } else if !held.isEmpty || filter != .all {
            filter = KindFilter(isAllowList: false, kinds: held.compactMap(\.self))
        }
        return credit
    }

    private mutating func setAside(in queues: [Int], upTo limit: Int) -> Int {
        let room = limit - queues.reduce(0) { $0 + ($1 < shares.count ? shares[$1].setAside : 0) }
        var credit = 0
        for queue in queues where queue < shares.count && credit < room {
            let more = min(room - credit, shares[queue].charge - shares[queue].setAside)
            shares[queue].setAside += more
            credit += more
        }
        return credit
    }
}
