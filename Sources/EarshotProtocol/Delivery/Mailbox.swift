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
    typealias Taken = (payload: Payload, link: Link, number: UInt64, credit: Int, queue: Int)

    private enum Content {
        case message(Payload, Link, number: UInt64)
        case run(MessageRun, Link, first: UInt64)
        indirect case notice(CoreEvent, about: Link?)
    }

    private struct Entry {
        let serial: Int
        let content: Content
    }

    private var queues = [Queue<Entry>()]
    private var subscriptions = OrderedTable<String, (queue: Int, count: Int)>()
    /// The run that is being taken, which comes before all entries of the first queue.
    private var run: MessageRun?
    private var linkOfRun: Link?
    private var nextOfRun: UInt64 = 0
    private var lastSerial = 0
    private var notices = 0
    private var skipped = 0
    /// The charge of the unread messages whose links have ended.
    private var leftBehind = 0
    private(set) var largeBytes = 0
    /// The events first.
    private(set) var readers = [Reader(kind: nil, queues: [0], isReading: false)]
    var isReadingEvents = false { didSet { listReaders() } }

    var hasRoomForNotices: Bool { notices < Limits.unreadNotices }
    var hasSubscriptions: Bool { readers.count > 1 }
    /// A run mixes kinds, so it is of use only while all go to one queue.
    var takesRuns: Bool { queues.count == 1 }
    /// The queues that the app does not read although it reads others.
    var unclaimedQueues: [Int] { hasSubscriptions && !isReadingEvents ? readers[0].queues : [] }

    func isEmpty(queue: Int) -> Bool { queues[queue].isEmpty && (queue != 0 || linkOfRun == nil) }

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
    }

    private mutating func makeQueue(for kind: String) -> Int {
        let new = queues.count
        queues.append(Queue())
        for entry in takeFirstQueueApart() {
            if case .message(let payload, let link, _) = entry.content, payload.format.kind == kind {
                link.shares.move(size: payload.bytes.count, from: 0, to: new)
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
        guard linkOfRun != nil || contents.contains(where: { if case .run = $0.content { true } else { false } }) else {
            return contents
        }
        if let run = run.take(), let link = linkOfRun.take() {
            contents.insert(Entry(serial: 0, content: .run(run, link, first: nextOfRun)), at: 0)
        }
        // There are runs only before the first subscription, so no other queue has serials to keep in step with.
        return contents.flatMap { entry -> [Content] in
            guard case .run(var run, let link, let first) = entry.content else { return [entry.content] }
            return zip(AnyIterator { run.popFirst() }, first...).map { .message($0, link, number: $1) }
        }
        .map { entry(with: $0) }
    }

    // MARK: Adding

    private mutating func entry(with content: Content) -> Entry {
        lastSerial += 1
        return Entry(serial: lastSerial, content: content)
    }

    mutating func append(_ payload: Payload, number: UInt64, from link: Link, to queue: Int) {
        link.shares.add(size: payload.bytes.count, to: queue)
        if Outbox.needsReservation(size: payload.bytes.count) { largeBytes += payload.bytes.count }
        let entry = entry(with: .message(payload, link, number: number))
        queues[queue].append(entry)
    }

    mutating func append(_ run: MessageRun, first: UInt64, from link: Link) {
        link.shares.add(run)
        let entry = entry(with: .run(run, link, first: first))
        queues[0].append(entry)
    }

    mutating func append(_ notice: CoreEvent, about link: Link?) {
        if case .left = notice, let link { leftBehind += link.shares.totalCharge }
        notices += 1
        let entry = entry(with: .notice(notice, about: link))
        queues[0].append(entry)
    }

    // MARK: Taking

    /// Nil unless a message is next, of this kind or else among the events.
    @inline(__always)
    mutating func popMessage(ofKind kind: String?) -> Taken? {
        guard kind == nil, let link = linkOfRun, let payload = run?.popFirst() else { return popEntry(ofKind: kind) }
        if run?.count == 0 { (run, linkOfRun) = (nil, nil) }
        nextOfRun += 1
        return (payload, link, nextOfRun - 1, release(payload, of: link, from: 0), 0)
    }

    /// Nil unless a notice is next among the events.
    mutating func popNotice() -> CoreEvent? {
        if skipped > 0 { return .skipped(exchange(&skipped, with: 0)) }
        guard linkOfRun == nil, nextQueueOfEvents == 0, case .notice(let event, _) = queues[0].first?.content else {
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
        case .message(let payload, let link, let number):
            queues[queue].popFirst()
            return (payload, link, number, release(payload, of: link, from: queue), queue)
        case .run(let next, let link, let first):
            queues[queue].popFirst()
            (run, linkOfRun, nextOfRun) = (next, link, first)
            return popMessage(ofKind: nil)
        case .notice, nil:
            return nil
        }
    }

    @inline(__always)
    private mutating func release(_ payload: Payload, of link: Link, from queue: Int) -> Int {
        let size = payload.bytes.count
        if Outbox.needsReservation(size: size) {
            largeBytes -= size
        } else if link.hasEnded {
            leftBehind -= Outbox.charge(size: size)
        }
        return link.shares.remove(size: size, from: queue)
    }

    // MARK: What nobody reads

    /// The numbers of a link's messages in the ``unclaimedQueues``.
    func unclaimedMessages(from link: Link) -> [(number: UInt64, format: PayloadFormat)] {
        unclaimedQueues.flatMap { queues[$0] }.compactMap {
            if case .message(let payload, let sender, let number) = $0.content, sender === link {
                (number, payload.format)
            } else {
                nil
            }
        }
    }

    /// Makes room in a session whose events are not being read, by dropping those about what is over: visits that have
    /// ended, with their messages if those are unclaimed, and interruptions that have. A `skipped` event counts them.
    mutating func dropWhatIsOver() {
        for queue in unclaimedQueues {
            for entry in exchange(&queues[queue], with: Queue()) {
                if case .message(let payload, let link, _) = entry.content, link.hasEnded {
                    _ = release(payload, of: link, from: queue)
                    skipped += 1
                } else {
                    queues[queue].append(entry)
                }
            }
        }
        let entries = exchange(&queues[0], with: Queue())
        var over: Set<Int> = []
        var endedVisits: Set<ObjectIdentifier> = []
        var interruptions: [ObjectIdentifier: Int] = [:]
        for entry in entries {
            guard case .notice(let event, let link) = entry.content else { continue }
            guard let link, case let id = ObjectIdentifier(link) else {
                over.insert(entry.serial)
                continue
            }
            switch event {
            case .joined where link.hasEnded && link.shares.weight(in: readers[0].queues) == 0: endedVisits.insert(id)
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
