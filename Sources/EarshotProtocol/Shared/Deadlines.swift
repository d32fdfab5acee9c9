/// The node's clock, and its one queue of deadlines. Each ``Alarm`` has at most one place in it.
final class Deadlines {
    private(set) var now: Instant
    /// When the first alarm rings.
    private(set) var next: Instant?
    /// After a stall of our own, silence proves nothing until this time.
    fileprivate var judgeFrom: Instant
    /// A binary heap. Alarms for the same time ring in the order in which they were set.
    private var heap: [Alarm] = []
    private var lastOrder = 0

    init(now: Instant) { (self.now, judgeFrom) = (now, now) }

    func advance(to time: Instant) { now = max(now, time) }

    /// The process was frozen or asleep. Peers may well have spoken, so we read before we judge.
    func excuseSilence() { judgeFrom = now + Timing.stall }

    /// Rings those that are due, and calls `afterEach` in between. One that is set meanwhile waits for the next call,
    /// so that the loop always gets its turn.
    func ringDueAlarms(afterEach: () -> Void = {}) {
        let limit = lastOrder
        while let first = heap.first, first.time <= now, first.order <= limit {
            remove(first)
            first.ring?()
            afterEach()
        }
    }

    /// Alarms and their owners hold each other, so a node that goes away must let go of them.
    func retireAll() { while let last = heap.last { last.retire() } }

    fileprivate func set(_ alarm: Alarm, to time: Instant) {
        lastOrder += 1
        (alarm.time, alarm.order) = (time, lastOrder)
        let place = alarm.place ?? heap.count
        if place == heap.count { heap.append(alarm) }
        settle(alarm, from: place)
    }

    fileprivate func remove(_ alarm: Alarm) {
        guard let place = alarm.place.take() else { return }
        let last = heap.removeLast()
        if last === alarm { next = heap.first?.time } else { settle(last, from: place) }
    }

    /// Moves an alarm up or down from a free place to where it belongs.
    private func settle(_ alarm: Alarm, from start: Int) {
        var place = start
        func fill(from other: Int) {
            heap[place] = heap[other]
            heap[place].place = place
            place = other
        }
        while place > 0, alarm.precedes(heap[(place - 1) / 2]) { fill(from: (place - 1) / 2) }
        while case let left = 2 * place + 1, left < heap.count {
            let child = left + 1 < heap.count && heap[left + 1].precedes(heap[left]) ? left + 1 : left
            guard heap[child].precedes(alarm) else { break }
            fill(from: child)
        }
        heap[place] = alarm
        alarm.place = place
        next = heap[0].time
    }
}

/// One record's wake-up call. It rings for the earliest of its owner's deadlines, and may ring early.
///
/// An owner makes each deadline with ``after(_:)``. When the alarm rings, it passes each through ``isDue(_:)``, which
/// sets the alarm again for those still to come. So no deadline can be missed, and dropping one needs no cancelling.
final class Alarm {
    /// It may hold its owner strongly, until ``retire()``.
    var ring: (() -> Void)?
    private let deadlines: Deadlines
    fileprivate var time = Instant.zero
    fileprivate var order = 0
    fileprivate var place: Int?
    private var isRetired = false

    init(_ deadlines: Deadlines) { self.deadlines = deadlines }

    func wake(at time: Instant) {
        guard place == nil || time < self.time, !isRetired else { return }
        deadlines.set(self, to: max(time, deadlines.now))
    }

    @discardableResult
    func after(_ delay: Duration) -> Instant {
        let time = deadlines.now + max(.zero, min(delay, Timing.forever))
        wake(at: time)
        return time
    }

    func isDue(_ deadline: Instant?) -> Bool {
        guard let deadline else { return false }
        if deadline <= deadlines.now { return true }
        wake(at: deadline)
        return false
    }

    /// As ``isDue(_:)``, for a deadline that blames a peer.
    func isOverdue(_ deadline: Instant?) -> Bool { isDue(deadline.map { max($0, deadlines.judgeFrom) }) }

    /// Its owner has ended. It never rings again.
    func retire() {
        (ring, isRetired) = (nil, true)
        deadlines.remove(self)
    }

    fileprivate func precedes(_ other: Alarm) -> Bool { (time, order) < (other.time, other.order) }
}

extension Duration {
    var wholeMilliseconds: UInt64 { wholeMicroseconds / 1000 }
    var wholeMicroseconds: UInt64 { UInt64(clamping: attoseconds / 1_000_000_000_000) }
}
