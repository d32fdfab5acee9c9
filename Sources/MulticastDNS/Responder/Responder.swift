/// Announces our advertisements, withdraws them, and sends what is queued.
struct Responder {
    private struct Announcement {
        var link: Int
        var sets: [RecordSet]
        var due: Moment
        var sent = 0
    }

    var zone: Zone?
    var queues: [AnswerQueue] = []
    var heldQueries: [HeldQuery] = []
    var conflicts = Conflicts()
    var unicastAllowance = Limits.unicastAnswers
    var labels: SeededRandom
    var random: SeededRandom
    var packets: [Packet] = []
    private(set) var links: [NetworkLink] = []
    private var announcements: [Announcement] = []

    init(labels: SeededRandom, random: SeededRandom) {
        self.labels = labels
        self.random = random
    }

    var nextDeadline: Moment? {
        let deadlines = queues.compactMap(\.nextDeadline) + announcements.map(\.due) + heldQueries.map(\.due)
        return earlier(deadlines.min(), conflicts.nextDeadline)
    }

    mutating func takePackets() -> [Packet] {
        defer { packets = [] }
        return packets
    }

    func link(_ index: Int) -> NetworkLink? {
        links.first { $0.index == index }
    }

    mutating func setLinks(_ newLinks: [NetworkLink], now: Moment) {
        let oldLinks = links
        links = newLinks
        queues = links.flatMap(\.channels).map { channel in
            queues.first { $0.channel == channel } ?? AnswerQueue(channel: channel)
        }
        announcements.removeAll { announcement in !newLinks.contains { $0.index == announcement.link } }
        guard let zone else { return }
        for link in links {
            let old = oldLinks.first { $0.index == link.index } ?? NetworkLink(index: link.index, addresses: [])
            let before = RecordSet.allAddresses.flatMap { zone.records($0, on: old) }
            let after = RecordSet.allAddresses.flatMap { zone.records($0, on: link) }
            guard Set(before) != Set(after) else { continue }
            sayGoodbye(to: before.filter { !after.contains($0) }, on: link)
            for index in queues.indices where queues[index].channel.link == link.index {
                queues[index].forget(RecordSet.allAddresses + [.hostTypes])
            }
            announce(zone.announcedSets, on: [link], now: now)
        }
        tick(now: now)
    }

    mutating func advertise(id: Int, _ service: Service, now: Moment) {
        let type = Name(serviceType: service.type)
        // In the form that comes back from the wire, or our own echo would look like a conflict.
        let text = service.text.filter { !$0.isEmpty }.map { Array($0.prefix(Int(UInt8.max))) }
        if let old = zone?.advertisement(id), old.type != type { withdraw(id: id) }
        var zone = zone ?? Zone(host: Name.local.child(labels.label()))
        if let index = zone.advertisements.firstIndex(where: { $0.id == id }) {
            var changed: [RecordSet] = []
            if zone.advertisements[index].port != service.port { changed.append(.location(id: id)) }
            if zone.advertisements[index].text != text { changed.append(.text(id: id)) }
            zone.advertisements[index].port = service.port
            zone.advertisements[index].text = text
            for index in queues.indices { queues[index].add(changed, at: now, gap: Timing.updateGap) }
            announce(changed, on: links, now: now)
        } else {
            let new = Advertisement(
                id: id, type: type, name: type.child(labels.label()), port: service.port, text: text)
            zone.advertisements.append(new)
            // The instance is of no use without addresses, however recently they went out.
            forget(RecordSet.allAddresses)
            announce(new.announcedSets + RecordSet.allAddresses, on: links, now: now)
        }
        self.zone = zone
        tick(now: now)
    }

    mutating func withdraw(id: Int) {
        guard var zone, let old = zone.advertisement(id) else { return }
        let isLast = zone.advertisements.count == 1
        sayGoodbye(to: old.ownSets + (isLast ? RecordSet.allAddresses : []))
        zone.advertisements.removeAll { $0.id == id }
        var gone = old.ownSets + [.instanceTypes(id: id)]
        if !zone.advertisements.contains(where: { $0.type == old.type }) { gone.append(.serviceType(old.type)) }
        forget(gone)
        stopAnnouncing(gone, on: links)
        self.zone = isLast ? nil : zone
        guard isLast else { return }
        queues = queues.map { AnswerQueue(channel: $0.channel) }
        announcements = []
        heldQueries = []
        conflicts.dismiss()
    }

    mutating func refresh(now: Moment) {
        announce(zone?.announcedSets ?? [], on: links, now: now)
        tick(now: now)
    }

    mutating func tick(now: Moment) {
        renameIfDue(now: now)
        releaseHeldQueries(now: now)
        queueAnnouncements(now: now)
        for index in queues.indices { sendDue(fromQueue: index, now: now) }
    }

    /// Starts a series of announcements, which replaces any that runs for the same sets.
    mutating func announce(_ sets: [RecordSet], on links: [NetworkLink], now: Moment) {
        guard !sets.isEmpty else { return }
        stopAnnouncing(sets, on: links)
        announcements += links.map { Announcement(link: $0.index, sets: sets, due: now) }
    }

    mutating func forget(_ sets: [RecordSet]) {
        for index in queues.indices { queues[index].forget(sets) }
    }

    mutating func sayGoodbye(to sets: [RecordSet]) {
        guard let zone else { return }
        for link in links { sayGoodbye(to: sets.flatMap { zone.records($0, on: link) }, on: link) }
    }

    private mutating func sayGoodbye(to records: [Record], on link: NetworkLink) {
        for bytes in Packing.response(answers: records.map { [$0.withoutFlush(ttl: 0)] }) {
            packets += link.channels.map { $0.packet(bytes) }
        }
    }

    private mutating func stopAnnouncing(_ sets: [RecordSet], on links: [NetworkLink]) {
        for index in announcements.indices where links.contains(where: { $0.index == announcements[index].link }) {
            announcements[index].sets.removeAll(where: sets.contains)
        }
        announcements.removeAll { $0.sets.isEmpty }
    }

    private mutating func queueAnnouncements(now: Moment) {
        var remaining: [Announcement] = []
        for var announcement in announcements {
            if announcement.due <= now {
                for index in queues.indices where queues[index].channel.link == announcement.link {
                    queues[index].add(announcement.sets, at: now)
                }
                guard announcement.sent < Timing.announcementGaps.count else { continue }
                announcement.due = now + Timing.announcementGaps[announcement.sent]
                announcement.sent += 1
            }
            remaining.append(announcement)
        }
        announcements = remaining
    }

    private mutating func sendDue(fromQueue index: Int, now: Moment) {
        let channel = queues[index].channel
        let due = queues[index].due(now: now)
        guard !due.isEmpty, let zone, let link = link(channel.link) else { return }
        let existing = due.filter { !zone.records($0, on: link).isEmpty }
        let extra = zone.additionals(for: existing, on: link)
            .filter { !queues[index].wasSent($0, within: Timing.multicastGap, now: now) }
        queues[index].forget(due)
        queues[index].markSent(existing + extra, now: now)
        let answers = existing.map { zone.records($0, on: link) }
        let additionals = extra.map { zone.records($0, on: link) }
        conflicts.remember((answers + additionals).joined())
        packets += Packing.response(answers: answers, additionals: additionals).map { channel.packet($0) }
    }
}
