/// Why a request was refused or a link ended, as told on the wire.
package enum Reason: UInt8, Sendable, CaseIterable {
    /// Also stands for every code that this version does not know.
    case other = 0
    case declined = 1
    case noAnswer = 2
    case notListening = 3
    case notPaired = 4
    case keyRequired = 5
    case wrongKey = 6
    case full = 7
    case busy = 8
    case removed = 9
    case duplicate = 10
    case notIntroduced = 11
    case unknownLink = 12
    case protocolViolation = 13
    case left = 14
    case lost = 15
    case restarted = 16
    case withdrawn = 17
    case notPairing = 18
    case tooManyAttempts = 19
    case digitsRejected = 20
    /// A later run of the same device is the member.
    case replaced = 21
    /// The two were introduced, and look for different peers.
    case otherRoom = 22
}

/// How a connection failed beneath the protocol.
package enum TransportFault: Error, Equatable, Sendable {
    /// The host answered, and nothing listens on that port.
    case refused
    case unreachable(String)
    /// The other end speaks TLS, but no version of this protocol that we know.
    case incompatible
    /// The host took the connection and closed it before the handshake's end, as a hidden node does.
    case hungUp
    case broken(String)
}

package struct Failure: Error, Equatable, Sendable {
    package enum Cause: Equatable, Sendable {
        /// The peer said so.
        case peer(Reason)
        /// We decided so.
        case local(Reason)
        case transport(TransportFault)
        case wrongIdentity(found: KeyID)
        case reachedSelf
        case timedOut
        case cancelled
        case suspended
        case closed
        case notMember
        case unconfirmed(Int)
        /// Too many messages wait for room at the member.
        case backlog
        /// The peer closed the stream, or its link ended.
        case streamEnded(Reason)
        case streamClosed
        case streamFinished
    }

    package var cause: Cause
    package var peer: NamedNode?
    package var address: Address?
    /// Words that came with the reason. They may be a peer's.
    package var text: String

    package init(_ cause: Cause, peer: NamedNode? = nil, address: Address? = nil, text: String = "") {
        self.cause = cause
        self.peer = peer
        self.address = address
        self.text = text
    }
}

/// Bytes that break the protocol.
package struct Violation: Error, Equatable {
    package let what: String

    package init(_ what: String) { self.what = what }
}
