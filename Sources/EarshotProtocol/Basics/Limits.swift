/// Every bound on what a peer can make us hold.
///
/// At worst a node holds, for each member, one `window` of unread messages, one `setAside` for each of the app's loops,
/// and one `sendLog`; for all members together one `largeMessageBudget`; and one frame and two TLS records for each of `strangers`.
package enum Limits {
    /// A frame's length is 16 bits, so no length is invalid.
    package static let frameBody = 65_535
    package static let message = 64 << 20
    /// Unread message bytes for each link: enough to fill a gigabit link at 8 ms.
    package static let window = 1 << 20
    /// Charged on top of a message's bytes, so that empty messages are bounded too.
    package static let messageOverhead = 64
    /// One link's messages of kinds that the app does not read while it reads others. It may yet subscribe to them.
    static let unclaimed = 4 << 20
    /// One link's messages for one loop whose credit has gone back, so that other loops need not wait for it.
    static let setAside = unclaimed + window
    /// Runs of unconfirmed messages between confirmed ones. A few loops that stand still leave far fewer.
    static let confirmationGaps = 1 << 18
    /// Links whose lost messages a session lists by peer. Those of older ones are added up.
    static let losses = 1024
    /// Shared by messages larger than a window.
    package static let largeMessageBudget = 256 << 20
    /// One link's part of that: the largest message always fits beside those that are unclaimed.
    static let largeOnLink = message + unclaimed
    /// What must cross the link of a grant's holder in each `grantTerm` while others wait. A poor radio manages it.
    static let progressOnGrant = 64 << 10
    /// Messages with a receipt that wait for one member's window. Their senders do not wait, so this is their bound.
    static let waitingReceipts = 1024
    /// Message bytes that are sent but not known to have arrived.
    static let inFlight = 4 << 20
    /// A peer that lets this much pile up is provoking frames and never acknowledging them.
    static let sendLog = 8 << 20
    /// Small frames share chunks up to this size, and so share TLS records and system calls.
    static let chunk = 128 << 10
    /// A write of this size gains little by waiting for more.
    static let fullWrite = chunk / 2
    /// Unsent replies to a stranger who does not read.
    static let controlBacklog = 4 << 10
    /// Optional frames that are skipped for a stranger, who could else keep the loop busy with nothing.
    static let framesSkipped = 64
    /// Leaves room for the rest of an invitation in one frame.
    package static let context = 60_000
    /// One DNS label.
    package static let name = 63
    /// Reasons, purposes and message kinds have a one-byte length.
    package static let shortText = 255
    /// Addresses told in one frame, and tried in one race.
    static let addressesTold = 16
    static let addressesRaced = 64
    /// Incoming connections that are not admitted yet. The host that has most makes room for a new one.
    package static let strangers = 256
    /// Invitations that wait for the app, in all and from one host.
    package static let decisions = 128
    package static let decisionsForOneHost = 32
    /// Unread events other than messages. Beyond it, those about what is over are dropped.
    static let unreadNotices = 4096
    /// Peers that one session knows of and may dial, or has learnt not to.
    static let knownPeers = 2048
    /// So that one member's introductions cannot crowd out the others'.
    static let introductions = 512
    /// In a larger group, a link that came about by itself is told of only to members that turn out to lack it.
    static let smallGroup = 8
    /// So many tags fit one frame.
    static let tagsTold = 8000
    /// Longer than any numeric host.
    static let host = 64
    /// Keeps a large group from starting all its handshakes at once.
    static let automaticDials = 8
    /// Links between two nodes; a `ready` frame lists them all.
    static let linksWithOnePeer = 1024
    /// Ended links whose reason is kept for a peer that missed the goodbye, in all and for one device.
    static let endedLinks = 1024
    static let endedLinksOfOneDevice = 32
    /// TCP segments for a path that drops large packets: within what every IPv6 link carries, and every IPv4 host takes.
    static let smallSegment = 1200
    static let smallestSegment = 512
    /// Each failed pairing is one guess in a million for an attacker.
    package static let pairingAttempts = 5
}

/// Every timer of the protocol.
package enum Timing {
    /// The head start of an address that has answered over the next, for each dial that is under way.
    static let staggerAfterAnswer = Duration.milliseconds(500)
    /// Any step that needs no person.
    static let step = Duration.seconds(10)
    /// From acceptance to joining, which may include the app's last check.
    static let agreement = Duration.seconds(30)
    static let longestInvitation = Duration.seconds(24 * 3600)
    /// An introduced peer may outrun its introduction.
    static let introduction = Duration.seconds(5)
    /// Lets a last frame arrive before the socket is closed under it.
    static let linger = Duration.seconds(1)
    /// The answer to a goodbye waits this long for the app to judge the last messages. The peer waits for a `linger`.
    static let lastVerdicts = Duration.milliseconds(500)
    /// What a library on top still has to send gets this long before a session says goodbye.
    package static let lastTasks = Duration.seconds(1)
    /// An acknowledgement waits this long for a frame to travel with.
    static let acknowledgement = Duration.milliseconds(10)
    /// Three fit in `silence`.
    static let heartbeat = Duration.milliseconds(1500)
    static let silence = Duration.seconds(5)
    /// A timer this late means that we were frozen or asleep. It is also how long we then read before judging.
    static let stall = Duration.seconds(2)
    static let redial = Duration.seconds(1)
    /// The side that did not dial first waits, so that redials seldom cross.
    static let redialHandicap = Duration.milliseconds(250)
    /// A redial that got through has this long to itself.
    static let redialPatience = Duration.seconds(4)
    /// Changes of membership are told in batches: a forming group would otherwise write n³ times.
    static let introductionBatch = Duration.milliseconds(100)
    /// A group's digest is told once it has stood still this long, or has been changing for a `step`.
    static let groupAtRest = Duration.seconds(1)
    /// A peer that sends no digest has told us of its members by now.
    static let firstIntroductions = Duration.milliseconds(500)
    /// Of two peers that would both invite, the higher waits this long, in case only it can reach the other.
    static let secondInviter = Duration.seconds(2)
    /// While a large group is forming the lower is busy with others, so the higher waits on, up to this long.
    static let secondInviterInCrowd = Duration.seconds(30)
    static let longestBackOff = Duration.seconds(15)
    static let longestRememberedBackOff = Duration.seconds(60)
    /// An introduction outlives its introducer this long.
    static let orphanedIntroduction = Duration.seconds(30)
    /// A peer that is merely slow to dial is not reported as unreachable.
    static let unreachableReport = Duration.seconds(3)
    /// How long a member with a full backlog may take nothing while others wait.
    static let stalledMember = Duration.seconds(10)
    /// A handshake that has begun and takes this long is tried again, with the smallest segments.
    static let stalledHandshake = Duration.seconds(3)
    /// A connection that falls silent this young has not been cured by smaller segments. And bytes that stay
    /// unacknowledged for this much beyond the grace period, over however many connections, end their link.
    static let standstill = Duration.seconds(30)
    static let grantTerm = Duration.seconds(30)
    static let automaticInvitation = Duration.seconds(120)
    static let idleProbe = Duration.seconds(60)
    /// For two people to compare digits.
    static let pairing = Duration.seconds(120)
    package static let pairingAttemptWindow = Duration.seconds(600)
    /// Longer waits are cut to this, which keeps arithmetic on deadlines from overflowing.
    package static let forever = Duration.seconds(10 * 365 * 24 * 3600)
}

// Streams, requests, datagrams and files.
extension Limits {
    /// What a stream may carry before its reader has shown up.
    static let firstStreamWindow = 64 << 10
    /// The sender's log and the two kernels hold a megabyte between them, so with no more the writer would stall.
    static let streamWindow = 2 << 20
    /// A stream's bytes in one frame.
    static let streamData = frameBody - 8
    /// Lets the network run on while the disk writes.
    static let fileWindow = 4 << 20
    /// How many one side has open on a link before opening another waits.
    static let streams = 128
    static let requests = 64
    static let transfers = 8
    /// Each holds a window, a batch and some descriptors. It leaves room for those that are just ending.
    static let transfersHeld = 24
    /// How many a peer may make us hold: those, and the requests that handlers make in turn.
    static let streamsHeld = 512
    /// Streams or offers that a session's app has not taken yet.
    static let waitingStreams = 256
    /// A request is held whole while its handler runs. Larger things are for streams.
    package static let request = 256 << 10
    /// All of one member's requests together: the 64 largest, and room for those that handlers make in turn.
    static let requestBytes = 20 << 20
    /// A UDP payload that IPv6 carries on every link without fragments.
    static let packet = 1200
    /// With its format, it fits one frame.
    package static let datagram = 65_000
    /// Beyond this many unsent bytes a datagram would be stale when it arrived.
    static let datagramBacklog = 64 << 10
    static let unsentPackets = 4096
    /// Large enough to make thread hops and hashes cheap, small enough for smooth progress.
    package static let batch = 512 << 10
    /// What one hash stands for. A changed byte costs this much, and the hashes of a gibibyte a third of a megabyte.
    package static let block = 128 << 10
    /// Linux's own limits.
    package static let fileName = 255
    static let linkTarget = 4095
    /// Each level holds a descriptor open.
    package static let folderDepth = 200
    /// Both sides keep a list of the entries in memory.
    package static let items = 100_000
    package static let entries = 10_000_000
    /// Sums of such sizes cannot overflow.
    package static let transferBytes: Int64 = 1 << 60
    package static let namesOffered = 16
}

extension Timing {
    /// How often a receiver says that packets arrive, and a sender asks.
    static let datagramReport = Duration.milliseconds(500)
    /// With no such word for this long, datagrams go over the connection.
    static let datagramTrust = Duration.seconds(2)
    /// Unfinished requests are closed when no byte of any of them has come for this long.
    static let unfinishedRequest = Duration.seconds(30)
    /// A receiver's last word gets this long to be read.
    package static let lastReply = Duration.seconds(5)
    package static let abandonedTransfer = Duration.seconds(7 * 24 * 3600)
}

// Radios.
extension Limits {
    /// Listeners that a radio has heard and that we keep track of.
    static let beacons = 256
    /// What a node says of itself: a TXT record with the most discovery info fits.
    static let description = 2048
    /// A controller holds few connections, and sets up only one at a time.
    static let beaconsAsked = 2
}

extension Timing {
    /// Between tries at moving a link from a radio to IP, while nothing suggests that it has become possible.
    static let longestMoveBackOff = Duration.seconds(8)
}

// Relays.
extension Limits {
    /// The direct links that one relayed link may take.
    static let hops = 4
    /// The tunnels that a node passes on for others, in all and from one member.
    static let tunnels = 512
    static let tunnelsOfOneMember = 128
    /// A tunnel starts with a `firstStreamWindow`. So many busy ones at a relay get a whole `window`.
    static let wideTunnels = 32
    /// Bytes a second that a node passes on for others, unless its app says otherwise.
    package static let relayRate = 1 << 30
    /// The members that are asked for a way to a peer: the likeliest, and some of the rest in turn.
    static let likelyRelays = 4
    static let otherRelays = 2
}

extension Timing {
    /// Once one member has offered a way, the others have this long to offer a shorter one.
    static let betterRelay = Duration.milliseconds(250)
    /// A relay that leaves goes on for this long, since those whom it serves may be leaving too.
    static let lastRelaying = Duration.milliseconds(500)
}

// Guests.
extension Limits {
    /// What is kept for a guest at least, so that a phone in a pocket holds up no sender.
    static let guestBacklog = 8 << 20
}

extension Timing {
    /// As `stalledMember`, for a guest.
    static let stalledGuest = Duration.seconds(1)
}
