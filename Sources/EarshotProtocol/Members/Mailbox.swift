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
    typealias Taken = (payload: Payload, member: Member, number: UInt64, credit: Int, queue: Int)

    private enum Content {
        case message(Payload, Member, number: UInt64)
        case run(MessageRun, Member, first: UInt64)
        indirect case notice(CoreEvent, about: Member?)
    }

    private struct Entry {
        let serial: Int
        let content: Content
    }

    private var queues = [Queue<Entry>()]
    private var subscriptions = OrderedTable<String, (queue: Int, count: Int)>()
    /// The run that is being taken, which comes before all entries of the first queue.
    private var run: MessageRun?
    private var senderOfRun: Member?
    private var nextOfRun: UInt64 = 0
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
    /// A run mixes kinds, so it is of use only while all go to one queue.
    var takesRuns: Bool { queues.count == 1 }
    /// The queues that the app does not read although it reads others.
    var unclaimedQueues: [Int] { hasSubscriptions && !isReadingEvents ? readers[0].queues : [] }

    func isEmpty(queue: Int) -> Bool { queues[queue].isEmpty && (queue != 0 || senderOfRun == nil) }

    func queue(for format: PayloadFormat) -> Int {
        takesRuns ? 0 : format.kind.flatMap { subscriptions[$0] }?.queue ?? 0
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
        for entry in takeFirstQueueApart() {
            if case .message(let payload, let member, _) = entry.content, payload.format.kind == kind {
                member.shares.move(size: payload.bytes.count, from: 0, to: new)
                queues[new].append(entry)
            } else {
                queues[0].append(entry)
            }
        }
        return new
    }

    /// Empties the first queue, and gives its entries with each message by itself.
    private mutating func takeFirstQueueApart() -> [Entry] {
        var contents = Array(exchange(&queues[0], with: Queue()))
        guard senderOfRun != nil || contents.contains(where: { if case .run = $0.content { true } else { false } })
        else {
            return contents
        }
        if let run = run.take(), let member = senderOfRun.take() {
            contents.insert(Entry(serial: 0, content: .run(run, member, first: nextOfRun)), at: 0)
        }
        // There are runs only before the first subscription, so no other queue has serials to keep in step with.
        return contents.flatMap { entry -> [Content] in
            guard case .run(var run, let member, let first) = entry.content else { return [entry.content] }
            return zip(AnyIterator { run.popFirst() }, first...).map { .message($0, member, number: $1) }
        }
        .map { entry(with: $0) }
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

    mutating func append(_ run: MessageRun, first: UInt64, from member: Member) {
        member.shares.add(run)
        let entry = entry(with: .run(run, member, first: first))
        queues[0].append(entry)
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
        guard kind == nil, let member = senderOfRun, let payload = run?.popFirst() else {
            return popEntry(ofKind: kind)
        }
        if run?.count == 0 { (run, senderOfRun) = (nil, nil) }
        nextOfRun += 1
        return (payload, member, nextOfRun - 1, release(payload, of: member, from: 0), 0)
    }

    /// Nil unless a notice is next among the events.
    mutating func popNotice() -> CoreEvent? {
        if skipped > 0 { return .skipped(exchange(&skipped, with: 0)) }
        guard senderOfRun == nil, nextQueueOfEvents == 0, case .notice(let event, _) = queues[0].first?.content else {
            return nil
        }
        queues[0].popFirst()
        notices -= 1
        return event
    }

    private var nextQueueOfEvents: Int {
        guard !takesRuns else { return 0 }
        return readers[0].queues.min { queues[$0].first?.serial ?? .max < queues[$1].first?.serial ?? .max } ?? 0
    }

    private mutating func popEntry(ofKind kind: String?) -> Taken? {
        guard let queue = kind == nil ? nextQueueOfEvents : kind.flatMap({ subscriptions[$0] })?.queue else {
            return nil
        }
        switch queues[queue].first?.content {
        case .message(let payload, let member, let number):
            queues[queue].popFirst()
            return (payload, member, number, release(payload, of: member, from: queue), queue)
        case .run(let next, let member, let first):
            queues[queue].popFirst()
            (run, senderOfRun, nextOfRun) = (next, member, first)
            return popMessage(ofKind: nil)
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
        for queue in unclaimedQueues {
            for entry in exchange(&queues[queue], with: Queue()) {
                if case .message(let payload, let member, let number) = entry.content, isFrom(member) {
                    taken.append((payload, member, number, release(payload, of: member, from: queue), queue))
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
