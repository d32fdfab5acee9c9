/// The time since an arbitrary start. It keeps running while the system sleeps.
package typealias Instant = Duration

/// 128 random bits: the ID of an instance, a session or a link.
package struct RandomID: Hashable, Comparable, Sendable {
    package var high: UInt64
    var low: UInt64

    /// Stands for "none" on the wire.
    package static let zero = RandomID(high: 0, low: 0)

    package static func < (lhs: Self, rhs: Self) -> Bool { (lhs.high, lhs.low) < (rhs.high, rhs.low) }
}

extension RandomID {
    package init?(bytes: [UInt8]) {
        var reader = ByteReader(bytes[...])
        guard bytes.count == 16, let id = try? reader.randomID() else { return nil }
        self = id
    }

    package var bytes: [UInt8] {
        var bytes: [UInt8] = []
        bytes.put(self)
        return bytes
    }
}

/// The SHA-256 of a public key.
package struct KeyID: Hashable, Comparable, Sendable {
    var front: RandomID
    var back: RandomID

    package static func < (lhs: Self, rhs: Self) -> Bool { (lhs.front, lhs.back) < (rhs.front, rhs.back) }
}

extension KeyID {
    package init?(bytes: [UInt8]) {
        var reader = ByteReader(bytes[...])
        guard bytes.count == 32, let id = try? reader.keyID() else { return nil }
        self = id
    }

    package var bytes: [UInt8] { front.bytes + back.bytes }
}

/// One run of one identity. Two processes may share a key.
package struct NodeID: Hashable, Comparable, Sendable {
    package var key: KeyID
    package var instance: RandomID

    package init(key: KeyID, instance: RandomID) {
        self.key = key
        self.instance = instance
    }

    package static func < (lhs: Self, rhs: Self) -> Bool { (lhs.key, lhs.instance) < (rhs.key, rhs.instance) }
}

/// A node and the label that it goes by.
package struct NamedNode: Hashable, Sendable {
    package var id: NodeID
    package var name: String
    package var role: Role

    package init(id: NodeID, name: String, role: Role = .device) {
        self.id = id
        self.name = name
        self.role = role
    }

    /// Nil unless it is a guest.
    package var host: NodeID? { if case .guest(let host) = role { host } else { nil } }
    package var isGuest: Bool { host != nil }

    /// A host and its guests run in one process.
    func sharesProcess(with other: NamedNode) -> Bool { (host ?? id) == (other.host ?? other.id) }
}

/// Whether a node speaks for itself.
package enum Role: Hashable, Sendable {
    case device
    /// Its host runs it for someone else, such as a browser. The case is boxed, since each message copies its sender.
    indirect case guest(of: NodeID)
}

package typealias SessionID = RandomID
package typealias LinkID = RandomID

/// Names something that a caller started and whose outcome comes later.
package struct OperationID: Hashable, Sendable {
    let serial: Int
}

/// Names a stream for as long as the app holds it.
package struct StreamHandle: Hashable, Sendable {
    let serial: Int
    /// The core itself reads and writes these.
    var isTunnel = false
}

/// Names a decision that the core has left to the app.
package struct DecisionID: Hashable, Sendable {
    /// Later decisions have higher ones.
    package let serial: Int
}
