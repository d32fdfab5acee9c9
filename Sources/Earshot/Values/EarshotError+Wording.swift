import EarshotFoundation
import EarshotPlatform
import EarshotProtocol

extension EarshotError: LocalizedError {
    public var errorDescription: String? { message }
}

// Turns the protocol's failures into codes and sentences.
extension EarshotError {
    static let closed = EarshotError(Failure(.closed))

    init(_ code: Code, _ error: PlatformError) {
        let text = error.description.escapedForDisplay
        self.init(code, "\(text.prefix(1).uppercased())\(text.dropFirst()).", cause: error)
    }

    /// The first gives the code.
    init(_ failures: [Failure], cause: (any Error)? = nil) {
        let errors = failures.map(EarshotError.init)
        self.init(
            errors.first?.code ?? .closed, errors.map(\.message).uniqued().joined(separator: " "),
            peers: errors.flatMap(\.peers).uniqued(), cause: cause)
    }

    init(_ failure: Failure) {
        let peer = failure.peer.map(Peer.init)
        let address = failure.address.map { Address($0).description }
        let who = peer?.description ?? address.map { "the device at \($0)" } ?? "the peer"
        let (code, message) = Self.wording(of: failure, who: who, at: peer == nil ? nil : address)
        let startsWithName = peer != nil && message.hasPrefix(who)
        let sentence = startsWithName ? message : message.prefix(1).uppercased() + message.dropFirst()
        self.init(code, sentence, peers: peer.map { [$0] } ?? [])
        self.failure = failure
    }

    private static func wording(of failure: Failure, who: String, at address: String?) -> (Code, String) {
        let place = address.map { " at \($0)" } ?? ""
        let words = failure.text.isEmpty ? "" : ": \(failure.text.escapedForDisplay)"
        switch failure.cause {
        case .peer(let reason):
            return refusal(reason, by: who, words: words)
        case .local(let reason):
            return ownRefusal(reason, of: who, words: words)
        case .transport where failure.address?.carrier == .relay:
            return (.unreachable, "cannot reach \(who), either directly or through a member.")
        case .transport(.unreachable(let why)) where failure.address?.carrier == .radio:
            return (
                .unreachable,
                "cannot reach \(who)\(place): \(why). Check that it is in range, with Bluetooth on at both ends."
            )
        case .transport(.refused):
            return (
                .unreachable,
                "cannot reach \(who)\(place): the connection was refused. It has stopped, or a firewall rejects its port."
            )
        case .transport(.unreachable(let why)):
            return (
                .unreachable,
                "cannot reach \(who)\(place): \(why). Check that it is on this network, and that no firewall blocks its port."
            )
        case .transport(.hungUp):
            return (
                .unreachable,
                "cannot reach \(who)\(place): it hung up before the handshake. A hidden device does that, unless it is dialled by its link."
            )
        case .transport(.incompatible):
            return (
                .incompatible, "\(who) speaks no version of the protocol that this one does. Update Earshot on both."
            )
        case .transport(.broken(let why)):
            return (.disconnected, "lost the connection to \(who): \(why).")
        case .wrongIdentity(let found):
            let host = failure.address.map { " at \(Address($0))" } ?? ""
            return (
                .wrongIdentity,
                "the device\(host) has the ID \(PeerID(found).short), which is not the one meant. Another device has that address now, or this one has a new identity."
            )
        case .reachedSelf:
            return (.invalidArgument, "that address is this very node's. Give another device's.")
        case .timedOut:
            return (.timedOut, "\(who) did not respond in time. It may be asleep, out of reach or not reading.")
        case .cancelled, .closed:
            return (.closed, "the session or its node has ended.")
        case .suspended:
            return (.suspended, "the node is suspended. Resume it first.")
        case .notMember:
            return (.notMember, "\(who) is not a member of the session.")
        case .backlog:
            return (
                .busy,
                "too many messages wait for \(who) to read them, so this one was not sent. Wait for a receipt first."
            )
        case .streamEnded(.notListening):
            return (.notListening, "\(who) has nothing that takes this stream, request or offer.")
        case .streamEnded(.busy):
            return refusal(.busy, by: who, words: "")
        case .streamEnded(.withdrawn):
            return (.disconnected, "\(who) broke off\(words).")
        case .streamEnded(let reason):
            let cause =
                switch reason {
                case .lost: "it did not come back"
                case .restarted: "it was restarted"
                case .protocolViolation: "the protocol was broken"
                default: "one side left the session"
                }
            return (.disconnected, "cut off from \(who), since \(cause)\(words).")
        case .streamClosed:
            return (.closed, "the stream has been closed on this side.")
        case .streamFinished:
            return (.invalidArgument, "a stream cannot be written to after finish().")
        case .unconfirmed(let count):
            let messages = "\(count) message\(count == 1 ? "" : "s")"
            guard failure.peer != nil else { return (.unconfirmed, "earlier members have not confirmed \(messages).") }
            let fate = words.isEmpty ? "which it may not have received" : "and says\(words)"
            return (.unconfirmed, "\(who) has not confirmed \(messages), \(fate)\(fate.hasSuffix(".") ? "" : ".")")
        }
    }

    private static func refusal(_ reason: Reason, by who: String, words: String) -> (Code, String) {
        switch reason {
        case .declined: (.declined, "\(who) declined\(words).")
        case .noAnswer: (.timedOut, "\(who) did not answer in time.")
        case .notListening: (.notListening, "\(who) is running, but takes no such invitation now.")
        case .notPaired:
            (
                .notPaired,
                "\(who) admits paired devices only, and this one is not paired there. Pair the two, again if one has forgotten the other."
            )
        case .keyRequired: (.wrongKey, "\(who) admits only holders of its group key. Give this device the same key.")
        case .wrongKey: (.wrongKey, "\(who) does not hold the same group key. Give both devices the same key.")
        case .full: (.sessionFull, "\(who) has no room: its session is at its member limit.")
        case .busy: (.busy, "\(who) is too busy. Try again later.")
        case .removed:
            (.removed, "\(who) has removed this device from its session\(words). Only its own invitation undoes that.")
        case .duplicate: (.alreadyMember, "\(who) is linked already, through another session on one side.")
        case .replaced: (.alreadyMember, "\(who) takes one run of each device, and has a later one of this.")
        case .otherRoom: (.declined, "\(who) looks for other peers than this device.")
        case .notIntroduced: (.declined, "\(who) has not been introduced to this device by any of its members.")
        case .protocolViolation: (.invalidData, "\(who) says that this device broke the protocol\(words).")
        case .notPairing: (.notListening, "\(who) is not open for pairing. Start pairing there first.")
        case .tooManyAttempts:
            (.tooManyAttempts, "\(who) has had too many failed pairing attempts. Try again in ten minutes.")
        case .digitsRejected: (.declined, "\(who) did not confirm the digits. Nothing was paired.")
        case .withdrawn: (.disconnected, "\(who) is no longer waiting for an answer.")
        case .left: (.disconnected, "\(who) left before answering.")
        case .other, .unknownLink, .lost, .restarted: (.disconnected, "\(who) ended the connection\(words).")
        }
    }

    private static func ownRefusal(_ reason: Reason, of who: String, words: String) -> (Code, String) {
        switch reason {
        case .full:
            (
                .sessionFull,
                "this session has no room for \(who): it is at its member limit. Raise the limit, or remove a member."
            )
        case .busy:
            (.busy, "this node has too much waiting: unread events, or another pairing or ping. Finish that first.")
        case .protocolViolation: (.invalidData, "\(who) broke the protocol\(words).")
        case .keyRequired, .wrongKey: refusal(.wrongKey, by: who, words: "")
        case .declined: (.declined, "\(who) did not pass this app's check.")
        case .removed: (.removed, "\(who) was removed from this session.")
        case .digitsRejected: (.declined, "the digits were not confirmed. Nothing was paired.")
        case .tooManyAttempts:
            (
                .tooManyAttempts,
                "pairing is closed for ten minutes, after \(Limits.pairingAttempts) failed attempts. Someone nearby may be guessing."
            )
        default: refusal(reason, by: who, words: words)
        }
    }
}
