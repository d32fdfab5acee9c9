/// Browses for service types, feeds the cache, and sends the questions that the cache wants asked.
struct Querier {
    /// Another node's browse queries that can replace ours, unless a later known answer is not one of ours.
    private struct Overheard {
        var source: Endpoint
        var channel: Channel
        var types: [Name]
    }

    private(set) var cache: ServiceCache
    private var random: SeededRandom
    private var links: [NetworkLink] = []
    private var types: [BrowsedType] = []
    private var browses: [Browse] = []
    private var overheard: [Overheard] = []
    private var oneShots: [(id: UInt16, sent: Moment)] = []
    private var askAllowance = Limits.recordAsks
    private var packets: [Packet] = []

    init(random: SeededRandom) {
        self.random = random
        cache = ServiceCache(jitter: Jitter(thousandths: self.random.number(below: 1000)))
    }

    var nextDeadline: Moment? {
        earlier(browses.lazy.map(\.due).min(), cache.nextDeadline)
    }

    mutating func takePackets() -> [Packet] {
        defer { packets = [] }
        return packets
    }

    mutating func takeChanges() -> [ServiceChange] {
        cache.takeChanges()
    }

    mutating func setLinks(_ newLinks: [NetworkLink], now: Moment) {
        for link in newLinks {
            let old = links.first { $0.index == link.index }?.addresses ?? []
            if !link.addresses.allSatisfy(old.contains) { browses.removeAll { $0.channel.link == link.index } }
        }
        links = newLinks
        reconcile(now: now)
    }

    mutating func setBrowsed(_ newTypes: [String], now: Moment) {
        types = newTypes.withoutRepeats().map(BrowsedType.init)
        reconcile(now: now)
    }

    mutating func verify(type: String, label: [UInt8], now: Moment) {
        cache.suspect(Name(serviceType: type).child(label), now: now)
        tick(now: now)
    }

    mutating func refresh(now: Moment) {
        for index in browses.indices { browses[index].restart(now: now) }
        cache.reprieve(now: now)
        tick(now: now)
    }

    mutating func survey(now: Moment) {
        let questions = [Question(name: .serviceTypes, type: .ptr)]
        for channel in links.flatMap(\.channels) {
            packets += Packing.queries(questions).map { channel.packet($0) }
            sendOneShot(questions, on: channel, now: now)
        }
    }

    mutating func noteMulticast(on channel: Channel) {
        for index in browses.indices where browses[index].channel == channel { browses[index].hearsMulticast = true }
    }

    mutating func receive(response: Message, _ arrival: Arrival) {
        guard !types.isEmpty else { return }
        var records = response.answers + response.additionals
        if arrival.port == .oneShot {
            let now = arrival.time
            guard oneShots.contains(where: { $0.id == response.id && now - $0.sent <= Timing.oneShotWindow }) else {
                return
            }
            records.removeAll { $0.ttl == 0 }
        }
        cache.learn(records, arrival, types: types)
    }

    /// Counts another node's questions as ours where we will hear the same answers (RFC 6762, 7.3).
    mutating func overhear(_ query: Message, from source: Endpoint, on channel: Channel, now: Moment) {
        guard !types.isEmpty else { return }
        var asked: [Name] = []
        if query.questions.isEmpty || query.isTruncated,
            let index = overheard.firstIndex(where: { $0.source == source && $0.channel == channel })
        {
            let begun = overheard.remove(at: index)
            if query.questions.isEmpty { asked = begun.types }
        }
        let knownLocations = Set(query.answers.lazy.filter { $0.type == .srv }.map(\.name))
        for question in query.questions where !question.wantsUnicast {
            if question.type == .srv, !knownLocations.contains(question.name) {
                cache.overhearAsk(for: question.name, on: channel.link, now: now)
            } else if question.type == .ptr, types.contains(where: { $0.name == question.name }) {
                asked.append(question.name)
            }
        }
        for record in query.answers where asked.contains(record.name) {
            guard case .pointer(let instance) = record.data,
                !cache.isKnownAnswer(instance, on: channel.link, now: now)
            else { continue }
            asked.removeAll { $0 == record.name }
        }
        guard !asked.isEmpty else { return }
        if query.isTruncated {
            overheard.append(Overheard(source: source, channel: channel, types: asked.withoutRepeats()))
            overheard.removeFirst(max(0, overheard.count - Limits.overheardQueries))
            return
        }
        for index in browses.indices where browses[index].channel == channel {
            guard asked.contains(browses[index].type.name), browses[index].acceptsSubstitute(now: now) else { continue }
            browses[index].countAsk(now: now, cache.jitter)
        }
    }

    mutating func tick(now: Moment) {
        send(cache.sweep(now: now), now: now)
        for index in browses.indices where browses[index].due <= now {
            let browse = browses[index]
            let question = Question(name: browse.type.name, type: .ptr)
            let known = cache.knownAnswers(for: browse.type, on: browse.channel.link, now: now)
            packets += Packing.query(question, knownAnswers: known).map { browse.channel.packet($0) }
            if browse.needsOneShot { sendOneShot([question], on: browse.channel, now: now) }
            browses[index].countAsk(now: now, cache.jitter)
            browses[index].hearsMulticast = false
        }
    }

    private mutating func reconcile(now: Moment) {
        browses = links.flatMap(\.channels).flatMap { channel in
            types.map { type in
                browses.first { $0.type == type && $0.channel == channel }
                    ?? Browse(type: type, channel: channel, now: now)
            }
        }
        cache.keepOnly(types: types, links: links, now: now)
        tick(now: now)
    }

    private mutating func send(_ wanted: [Ask], now: Moment) {
        guard !wanted.isEmpty else { return }
        let asks = wanted.filter { $0.checksLiveness || askAllowance.take(now: now) }
        for link in links {
            let channels = link.channels
            for channel in channels {
                let here = asks.filter {
                    $0.link == link.index && ($0.reach == .wide || $0.family == channel.family || channels.count == 1)
                }
                packets += Packing.queries(here.map(\.question).withoutRepeats()).map { channel.packet($0) }
                sendOneShot(here.filter { $0.reach == .wide }.map(\.question).withoutRepeats(), on: channel, now: now)
            }
        }
    }

    /// Without known answers, which an ordinary resolver would not send.
    private mutating func sendOneShot(_ questions: [Question], on channel: Channel, now: Moment) {
        guard !questions.isEmpty else { return }
        if oneShots.last?.sent != now {
            oneShots.removeAll { now - $0.sent > Timing.oneShotWindow }
            oneShots.append((random.queryID(), now))
            oneShots.removeFirst(max(0, oneShots.count - Limits.openOneShots))
        }
        let queries = Packing.queries(questions, id: oneShots.last?.id ?? 0, atMost: Limits.oneShotQuestions)
        packets += queries.map { channel.packet($0, from: .oneShot) }
    }
}
