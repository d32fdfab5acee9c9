/// Every bound on size and count. Section numbers are those of RFC 6762.
enum Limits {
    /// Ethernet's 1,500 bytes less IPv6 and UDP headers, with a little room for a tunnel.
    static let packetBytes = 1440
    /// The largest packet that section 17 allows. It counts the IP and UDP headers too, so this is lenient.
    static let receivedBytes = 9000
    /// RFC 1035, 2.3.4.
    static let labelBytes = 63
    /// Without the final zero (3).
    static let nameBytes = 255
    /// A name has at most 127 labels, so an honest one needs no more compression pointers.
    static let pointersPerName = 127

    /// Room for 16 times the largest intended group, in a few megabytes.
    static let instances = 1024
    /// The oldest resolved instances, which are never evicted: four times the largest intended group.
    static let seniorInstances = 256
    /// The newest instances, which are never evicted either, so that a newcomer is listed whatever else arrives.
    static let newestInstances = 256
    /// What one source address holds beyond this is evicted first. The largest intended group may share a host.
    static let instancesPerSource = 64
    /// Choosing whom to evict scans the cache, so it is done once for this many newcomers.
    static let evictedTogether = 128
    /// Above this many instances, timers and reports are batched, since each costs a scan.
    static let crowd = 32
    /// An address record reaches this many of its host's oldest instances, as many of its newest, and those in its
    /// own packet. A host has a few, but a flood could make one small packet touch the whole cache.
    static let instancesPerAddress = 16
    /// Per host, link and family: more than a host with temporary IPv6 addresses usually holds.
    static let addressesPerFamily = 8
    /// Per report: each address may cost the caller a connection attempt.
    static let reportedAddresses = 16
    /// Above the 1,300 bytes that RFC 6763, 6.2 recommends, since some advertisers exceed them.
    static let textBytes = 2048

    /// Queries that wait for more known answers; further ones are answered without waiting.
    static let heldQueries = 64
    /// Sources whose lists of known answers are followed to their end, to spare our own query.
    static let overheardQueries = 16
    /// Records remembered in order to recognise echoes: 25 s of the fastest possible updates.
    static let rememberedRecords = 256
    /// A unicast answer repeats the questions, and must still have room for records.
    static let oneShotQuestions = 16
    /// IDs of one-shot queries that may still be answered.
    static let openOneShots = 128

    /// 64 nodes that start together ask on two families for a few types each.
    static let unicastAnswers = Allowance(burst: 512, refill: .milliseconds(4))
    /// Asks for missing or expiring records, so that a flood of fragments cannot make us flood in turn.
    static let recordAsks = Allowance(burst: 256, refill: .milliseconds(16))
}

/// Every timer. Section numbers are those of RFC 6762.
enum Timing {
    /// For our records but SRV, in seconds. Labels are new on each run, so long TTLs would pile up dead instances.
    static let ttl: UInt32 = 120
    /// An SRV record is the sign of life, and a reflector repeats it from its cache for this long after a crash.
    /// It outlasts the silence and a full check, so that no querier needs to ask more often for it.
    static let locationTTL: UInt32 = 15
    /// Section 6.7.
    static let legacyTTL: UInt32 = 10
    /// The longest TTL that section 10 recommends.
    static let longestTTL: UInt32 = 4500

    /// Announcements go out at 0, 1 and 3 s (8.3).
    static let announcementGaps: [Duration] = [.seconds(1), .seconds(2)]
    /// Keeps the answers of many responders apart (6).
    static let answerDelay = Duration.milliseconds(20)...Duration.milliseconds(120)
    /// The wait for more known answers (7.2).
    static let truncatedDelay = Duration.milliseconds(400)...Duration.milliseconds(500)
    /// An endless list of known answers must not hold an answer for ever.
    static let longestHold = Duration.seconds(2)
    /// Between two multicasts of one record (6).
    static let multicastGap = Duration.seconds(1)
    /// The same when a probe must be answered before the prober takes our name (6).
    static let defenceGap = Duration.milliseconds(250)
    /// The same when the record has changed: prompt, yet an app that updates in a loop cannot flood.
    static let updateGap = Duration.milliseconds(100)
    /// Someone who contradicts every label must not make us flood (8.1).
    static let renameGap = Duration.seconds(5)

    /// Browsing backs off from here by doubling (5.2).
    static let firstBrowseGap = Duration.seconds(1)
    /// Short enough to find peers again after a partition that no interface noticed.
    static let longestBrowseGap = Duration.seconds(20)
    /// Unicast answers are immediate; this allows for a busy responder and for Wi-Fi power saving.
    static let oneShotWindow = Duration.seconds(2)
    /// A goodbye or cache flush leaves this long for a correction (10.1, 10.2).
    static let grace = Duration.seconds(1)
    /// Percentages of a TTL at which a record is asked for again, and the most that jitter adds (5.2).
    static let refreshPercentages = [80, 85, 90, 95]
    static let refreshJitterPercentage = 2
    /// Before each ask for missing records, and before giving up. The first lets a split answer arrive.
    static let missingGaps: [Duration] = [.milliseconds(20), .seconds(1), .seconds(2), .seconds(4), .seconds(4)]

    /// Between two sweeps or reports of a crowded cache: hardly noticed, and well below every gap of a check.
    static let crowdedGap = Duration.milliseconds(100)
    /// An SRV record this long after the first is no copy from the other family. A second announcement is later.
    static let heardAgain = Duration.milliseconds(500)

    /// An instance unheard for this long is asked for.
    static let silence = Duration.seconds(8)
    /// Each node adds a fixed share of this to its timers, so that one asks and the rest overhear.
    static let jitter = Duration.milliseconds(500)
    /// Instances due this soon join a query. Half the silence, so that batches merge.
    static let batchWindow = Duration.seconds(4)
    /// After each of three asks. Longer than `multicastGap`, by which an answer may be deferred.
    static let checkGaps: [Duration] = [.milliseconds(1500), .milliseconds(1500), .milliseconds(1500)]
    /// Another node's retry this shortly before ours replaces it. Our own echo comes earlier.
    static let retryWindow = Duration.milliseconds(750)
    /// The same as `checkGaps` for a suspect instance (10.4), whose unicast answers are not deferred.
    static let quickCheckGaps: [Duration] = [.milliseconds(400), .milliseconds(700), .milliseconds(500)]
    /// Answers on both families this close together count as one, so that IPv4 stays preferred.
    static let familyWindow = Duration.seconds(2)

    /// A tick this late means that the process was frozen, and silence proves nothing.
    static let stall = Duration.seconds(1)
    /// Records then live at least this long, which outlasts a full check.
    static let reprieve = Duration.seconds(6)
    /// Restarts of one check, so that constant stalls cannot keep a dead instance listed.
    static let reprieves = 2
}
