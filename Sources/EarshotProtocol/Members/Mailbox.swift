/// A session's unread messages and notices.
///
/// A kind of message gets a queue of its own when the app first subscribes to it. The *events* are the first queue,
/// together with those whose subscription has ended, in the order of arrival.
struct Mailbox {
    /// One loop of the app's, or the events while nothing reads them.
    struct Reader {
        /// Nil for the events.
        let kind: String?
        let queues: [Int]
        let isReading: Bool
    }

    /// A message, with its number on its link and the credit that taking it frees.
    typealias Taken = (payload: Payload, member: Member, number: UInt64, credit: Int, queue: Int, isLastOfRun: Bool)

    private final class Run {
        var messages: MessageRun
        let member: Member
        var nextNumber: UInt64

        init(_ messages: MessageRun, from member: Member, first: UInt64) {
            (self.messages, self.member, nextNumber) = (messages, member, first)
        }
    }

    private enum Content {
        case message(Payload, Member, number: UInt64)
        case run(Run)
        indirect case notice(CoreEvent, about: Member?)
    }

    private struct Entry {
        let serial: Int
        let content: Content
    }

    private var queues = [Queue<Entry>()]
    private var subscriptions = OrderedTable<String, (queue: Int, count: Int)>()
    /// The run that a reader is in the middle of, which saves looking for it. It is still first in its queue.
    private var current: (run: Run, queue: Int, reader: String?)?
    private var lastSerial = 0
    private var notices = 0
    private var skipped = 0
    /// The charge of the unread messages whose links have ended.
    private var leftBehind = 0
    private(set) var largeBytes = 0
    /// The events first.
    private(set) var readers = [Reader(kind: nil, queues: [0], isReading: false)]
    private(set) var hasSubscriptions = false
    var isReadingEvents = false { didSet { listReaders() } }

    var hasRoomForNotices: Bool { notices < Limits.unreadNotices }
    var isBeingRead: Bool { hasSubscriptions || isReadingEvents }
    /// The queues that the app does not read although it reads others.
    var unclaimedQueues: [Int] { hasSubscriptions && !isReadingEvents ? readers[0].queues : [] }

    func isEmpty(queue: Int) -> Bool { queues[queue].isEmpty }

    func queue(for format: PayloadFormat) -> Int {
        queues.count == 1 ? 0 : format.kind.flatMap { subscriptions[$0] }?.queue ?? 0
    }

    /// Members that have left may leave a window behind each, so churn alone could grow the queues for ever.
    func hasRoomForMember(limit: Int) -> Bool { hasRoomForNotices && leftBehind / Limits.window <= limit }

    // MARK: Subscribing

    mutating func changeSubscriptions(to kind: String, by change: Int) {
        let subscription = subscriptions[kind] ?? (queue: makeQueue(for: kind), count: 0)
        subscriptions[kind] = (subscription.queue, subscription.count + change)
        listReaders()
    }

    private mutating func listReaders() {
        current = nil
        let ended = subscriptions.values.filter { $0.count == 0 }.map(\.queue)
        readers = [Reader(kind: nil, queues: [0] + ended, isReading: isReadingEvents)]
        for (kind, subscription) in zip(subscriptions.keys, subscriptions.values) where subscription.count > 0 {
            readers.append(Reader(kind: kind, queues: [subscription.queue], isReading: true))
        }
        hasSubscriptions = readers.count > 1
    }

    private mutating func makeQueue(for kind: String) -> Int {
        let new = queues.count
        queues.append(Queue())
        for entry in exchange(&queues[0], with: Queue()) {
            switch entry.content {
            case .message(let payload, let member, _) where payload.format.kind == kind:
                member.shares.move(size: payload.bytes.count, from: 0, to: new)
                queues[new].append(entry)
            case .run(let run) where run.messages.format.kind == kind:
                run.member.shares.move(charge: run.messages.charge, from: 0, to: new)
                queues[new].append(entry)
            default: queues[0].append(entry)
            }
        }
        return new
    }

    // MARK: Adding

    private mutating func entry(with content: Content) -> Entry {
        lastSerial += 1
        return Entry(serial: lastSerial, content: content)
    }

    mutating func append(_ payload: Payload, number: UInt64, from member: Member, to queue: Int) {
        member.shares.add(size: payload.bytes.count, to: queue)
        if Window.needsReservation(size: payload.bytes.count) { largeBytes += payload.bytes.count }
        let entry = entry(with: .message(payload, member, number: number))
        queues[queue].append(entry)
    }

    mutating func append(_ run: MessageRun, first: UInt64, from member: Member, to queue: Int) {
        member.shares.add(charge: run.charge, to: queue)
        let entry = entry(with: .run(Run(run, from: member, first: first)))
        queues[queue].append(entry)
    }

    mutating func append(_ notice: CoreEvent, about member: Member?) {
        if case .left = notice, let member { leftBehind += member.shares.totalCharge }
        notices += 1
        let entry = entry(with: .notice(notice, about: member))
        queues[0].append(entry)
    }

    // MARK: Taking

    /// Nil unless a message is next, of this kind or else among the events.
    @inline(__always)
    mutating func popMessage(ofKind kind: String?) -> Taken? {
        guard let (run, queue, reader) = current, reader == kind else { return popEntry(ofKind: kind) }
        let taken = pop(from: run, in: queue)
        if run.messages.count == 0 {
            queues[queue].popFirst()
            current = nil
        }
        return taken
    }

    @inline(__always)
    private mutating func pop(from run: Run, in queue: Int) -> Taken? {
        guard let payload = run.messages.popFirst() else { return nil }
        run.nextNumber += 1
        let credit = release(payload, of: run.member, from: queue)
        return (payload, run.member, run.nextNumber - 1, credit, queue, run.messages.count == 0)
    }

    /// The rest of the run that this reader is in the middle of.
    func preview(ofKind kind: String?) -> MessagePreview? {
        guard let (run, _, reader) = current, reader == kind, run.member.isPresent,
            run.member.channel.isAcknowledgementDue
        else { return nil }
        return MessagePreview(of: run.messages, from: run.member.peer)
    }

    /// Gives their sender, the number of the first, and the credit that they free.
    mutating func removePreviewed(_ count: Int) -> (member: Member, first: UInt64, credit: Int, queue: Int)? {
        guard let (run, queue, _) = current else { return nil }
        let credit = run.member.shares.remove(charge: run.messages.removeFirst(count), from: queue)
        return (run.member, exchange(&run.nextNumber, with: run.nextNumber + UInt64(count)), credit, queue)
    }

    /// Nil unless a notice is next among the events.
    mutating func popNotice() -> CoreEvent? {
        if skipped > 0 { return .skipped(exchange(&skipped, with: 0)) }
        guard nextQueueOfEvents == 0, case .notice(let event, _) = queues[0].first?.content else {
            return nil
        }
        queues[0].popFirst()
        notices -= 1
        return event
    }

    private var nextQueueOfEvents: Int {
        guard readers[0].queues.count > 1 else { return 0 }
        return readers[0].queues.min { queues[$0].first?.serial ?? .max < queues[$1].first?.serial ?? .max } ?? 0
    }

    private mutating func popEntry(ofKind kind: String?) -> Taken? {
        guard let queue = kind == nil ? nextQueueOfEvents : kind.flatMap({ subscriptions[$0] })?.queue else {
            return nil
        }
        switch queues[queue].first?.content {
        case .message(let payload, let member, let number):
            queues[queue].popFirst()
            return (payload, member, number, release(payload, of: member, from: queue), queue, true)
        case .run(let run):
            current = (run, queue, kind)
            return popMessage(ofKind: kind)
        case .notice, nil:
            return nil
        }
    }

    @inline(__always)
    private mutating func release(_ payload: Payload, of member: Member, from queue: Int) -> Int {
        let size = payload.bytes.count
        if Window.needsReservation(size: size) {
            largeBytes -= size
        } else if member.hasLeft {
            leftBehind -= Window.charge(size: size)
        }
        return member.shares.remove(size: size, from: queue)
    }

    // MARK: What nobody reads

    /// Takes a member's messages out of the ``unclaimedQueues``.
    mutating func takeUnclaimed(from member: Member) -> [Taken] { takeUnclaimed { $0 === member } }

    private mutating func takeUnclaimed(where isFrom: (Member) -> Bool) -> [Taken] {
        var taken: [Taken] = []
        current = nil
        for queue in unclaimedQueues {
            for entry in exchange(&queues[queue], with: Queue()) {
                if case .message(let payload, let member, let number) = entry.content, isFrom(member) {
                    taken.append((payload, member, number, release(payload, of: member, from: queue), queue, true))
                } else if case .run(let run) = entry.content, isFrom(run.member) {
                    while let message = pop(from: run, in: queue) { taken.append(message) }
                } else {
                    queues[queue].append(entry)
                }
            }
        }
        return taken
    }

    /// Makes room in a session whose events are not being read, by dropping those about what is over: visits that have
    /// ended, with their messages if those are unclaimed, and interruptions that have. A `skipped` event counts them.
    mutating func dropWhatIsOver() {
        let dropped = takeUnclaimed(where: \.hasLeft).count
        skipped += dropped
        let entries = exchange(&queues[0], with: Queue())
        var over: Set<Int> = []
        var endedVisits: Set<ObjectIdentifier> = []
        var interruptions: [ObjectIdentifier: Int] = [:]
        for entry in entries {
            guard case .notice(let event, let member) = entry.content else { continue }
            guard let member, case let id = ObjectIdentifier(member) else {
                over.insert(entry.serial)
                continue
            }
            switch event {
            case .joined where member.hasLeft && member.shares.weight(in: readers[0].queues) == 0:
                endedVisits.insert(id)
            case .interrupted: interruptions[id] = entry.serial
            case .resumed: if let start = interruptions[id] { over.formUnion([start, entry.serial]) }
            default: break
            }
            if endedVisits.contains(id) { over.insert(entry.serial) }
        }
        for entry in entries where !over.contains(entry.serial) { queues[0].append(entry) }
        notices -= over.count
        skipped += over.count
    }
}
