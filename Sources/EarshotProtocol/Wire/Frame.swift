/// What a message's bytes are.
@usableFromInline
package enum PayloadFormat: Equatable, Sendable {
    case bytes
    case text
    case typed(kind: String)

    package var kind: String? { if case .typed(let kind) = self { kind } else { nil } }
}

/// What a node understands beyond version 1. A link uses an addition only if both hellos announce it.
struct Additions: OptionSet {
    let rawValue: UInt32

    /// Messages are confirmed or refused one by one, and each kind can be held back: `verdict` and `filter`.
    static let kinds = Additions(rawValue: 1)
    /// Members compare their groups, and are introduced only to those whom they lack: `roster` and `known`.
    static let digests = Additions(rawValue: 2)
    /// Heartbeats measure the round trip and the lost datagrams: `report`.
    static let reports = Additions(rawValue: 4)
    /// Members carry each other's connections: `seek`, `reach` and streams of the kind `tunnel`.
    static let relays = Additions(rawValue: 8)
    /// A `hello` and an `introduce` may be about a guest.
    static let guests = Additions(rawValue: 16)
    static let known: Additions = [.kinds, .digests, .reports, .relays, .guests]
}

@usableFromInline
package struct Payload: Equatable, Sendable {
    @usableFromInline package var format: PayloadFormat
    @usableFromInline package var bytes: [UInt8]

    @inlinable
    package init(format: PayloadFormat, bytes: [UInt8]) {
        self.format = format
        self.bytes = bytes
    }
}

/// Everything that crosses a connection. `docs/protocol.md` has the layouts.
enum Frame: Equatable {
    case hello(Hello)
    case refuse(Reason, text: String)
    case keyProof([UInt8])
    case invite(Invite)
    case accept(session: SessionID, isMesh: Bool)
    case ready(Ready)
    case join(addresses: [Address])
    case resume(link: LinkID, received: UInt64)
    case attach(number: UInt64, position: UInt64)
    case acknowledge(Acknowledgement)
    case goodbye(Reason, text: String, taken: UInt64)
    case pause
    case ping(UInt64)
    case pong(UInt64)
    case datagram(PayloadFormat, ArraySlice<UInt8>)
    case pairCommit([UInt8])
    case pairNonce([UInt8])
    case pairReveal([UInt8])
    case pairConfirm(addresses: [Address])
    case packetsArrive
    case describe
    case description([[UInt8]])
    case report(Report)

    // Sequenced frames belong to the link, and are sent again on its next connection.
    case message(PayloadFormat, ArraySlice<UInt8>)
    case messageStart(PayloadFormat, size: Int, reservation: UInt32)
    case piece(ArraySlice<UInt8>)
    case reserve(id: UInt32, size: Int)
    case grant(id: UInt32)
    case release(id: UInt32)
    case addresses([Address])
    case introduce(Introduction)
    case withdraw(NodeID)
    case open(stream: UInt64, kind: UInt8, name: String, header: [UInt8])
    case data(stream: UInt64, ArraySlice<UInt8>)
    case end(stream: UInt64)
    case credit(stream: UInt64, limit: UInt64, hasReadEnd: Bool)
    case close(stream: UInt64, Reason, text: String)
    case bulk(link: LinkID)
    case verdict(Verdict)
    case filter(KindFilter)
    /// `isComplete`: the receiver has been introduced to every member that it lacks.
    case roster(digest: UInt64, isComplete: Bool)
    case known(tags: [UInt64])
    /// Would the receiver relay to this node? An instance of zero means any run of the device.
    case seek(id: UInt32, NodeID)
    case reach(id: UInt32, Reach)

    /// From a later version, and marked as safe to skip.
    case unknown(type: UInt8)

    struct Hello: Equatable {
        var instance: RandomID
        var uptimeMilliseconds: UInt64
        var port: UInt16
        var name: String
        var service: String
        /// Opaque, for layers above.
        var extensionBytes: [UInt8] = []
        var additions: Additions = []
        var guest: Guest?

        /// Its sender is a guest of the key that the handshake has proved.
        struct Guest: Equatable {
            var tag: RandomID
            var hostInstance: RandomID
        }
    }

    struct Invite: Equatable {
        var session: SessionID
        var link: LinkID
        var isMesh: Bool
        /// Sent by `joinNearby` and not by a choice of this peer.
        var isAutomatic: Bool
        var timeoutMilliseconds: UInt32
        /// The session that an introduction named.
        var introducedTo: SessionID?
        var purpose: String
        var context: [UInt8]
        /// Only with an introduction, which has no context.
        var room: Room?
    }

    struct Ready: Equatable {
        /// The sender's link with the receiver in the session that is about to be linked.
        var existing: LinkID?
        /// All its links with the receiver.
        var held: [LinkID]
        var addresses: [Address]
    }

    struct Acknowledgement: Equatable {
        /// Bytes of sequenced frames that have arrived.
        var received: UInt64 = 0
        /// Every message with a lower number is confirmed, unless a verdict has refused it.
        var taken: UInt64 = 0
        /// The credit that has gone back to the window, in all.
        var takenCharge: UInt64 = 0
    }

    struct Verdict: Equatable {
        /// Why these messages are refused. Nil confirms them.
        var refusal: String?
        /// Their numbers, which count a link's messages from 0.
        var messages: [Range<UInt64>]
    }

    /// Times are in microseconds, and counts run from the link's start.
    struct Report: Equatable {
        /// The sender's clock.
        var stamp: UInt64
        /// The last stamp that it has had, or 0, and how long ago that came.
        var echo: UInt64
        var delay: UInt64
        var datagramsSent: UInt64
        /// How many of the receiver's datagrams were missing when that stamp came.
        var datagramsMissing: UInt64
    }

    enum Reach: Equatable {
        case noSuchMember
        case notNow
        /// The direct links that the whole way would take.
        case hops(Int)
    }

    struct Introduction: Equatable {
        var node: NamedNode
        var session: SessionID
        var addresses: [Address]
    }
}

enum FrameType: UInt8, CaseIterable {
    case hello = 0x01
    case refuse = 0x02
    case keyProof = 0x03
    case invite = 0x04
    case accept = 0x05
    case ready = 0x06
    case join = 0x07
    case resume = 0x08
    case attach = 0x09
    case acknowledge = 0x0A
    case goodbye = 0x0B
    case pause = 0x0C
    case ping = 0x0D
    case pong = 0x0E
    case datagram = 0x0F
    case pairCommit = 0x10
    case pairNonce = 0x11
    case pairReveal = 0x12
    case pairConfirm = 0x13
    case packetsArrive = 0x14
    case describe = 0x15
    case description = 0x16
    case message = 0x40
    case messageStart = 0x41
    case piece = 0x42
    case reserve = 0x43
    case grant = 0x44
    case release = 0x45
    case addresses = 0x46
    case introduce = 0x47
    case withdraw = 0x48
    case open = 0x49
    case data = 0x4A
    case end = 0x4B
    case credit = 0x4C
    case close = 0x4D
    case bulk = 0x4E
    case report = 0x90
    case verdict = 0xD0
    case filter = 0xD1
    case roster = 0xD2
    case known = 0xD3
    case seek = 0xD4
    case reach = 0xD5

    static let sequencedBit: UInt8 = 0x40
    static let optionalBit: UInt8 = 0x80

    /// What both sides must have announced. Otherwise a frame of this type means nothing, and is skipped.
    var addition: Additions {
        switch self {
        case .verdict, .filter: .kinds
        case .roster, .known: .digests
        case .report: .reports
        case .seek, .reach: .relays
        default: []
        }
    }
}
