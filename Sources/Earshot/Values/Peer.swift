import EarshotProtocol

/// Identifies a device: the SHA-256 of its public key. Trust goes by this alone.
public struct PeerID: Hashable, Comparable, Sendable, LosslessStringConvertible {
    let key: KeyID

    init(_ key: KeyID) { self.key = key }

    /// Reads 64 hexadecimal digits, in either case.
    public init?(_ description: String) {
        guard let key = [UInt8](hex: description).flatMap(KeyID.init(bytes:)) else { return nil }
        self.key = key
    }

    /// 64 hexadecimal digits.
    public var description: String { key.bytes.hex }

    package var bytes: [UInt8] { key.bytes }

    /// The first eight digits. They tell devices apart for a person; they are too few to prove anything.
    public var short: String { String(description.prefix(8)) }

    public static func < (lhs: Self, rhs: Self) -> Bool { lhs.key < rhs.key }
}

extension PeerID: Codable {
    public init(from decoder: any Decoder) throws { self = try decoder.text(as: "a peer ID", PeerID.init) }
    public func encode(to encoder: any Encoder) throws { try description.encode(to: encoder) }
}

/// One running node. Two processes that share an identity are two peers with one ``id``.
///
/// Peers are equal when they are the same run of the same identity. The name plays no part. So in a list, identify a
/// peer by the whole value, and not by ``id``.
public struct Peer: Hashable, Sendable, CustomStringConvertible {
    let node: NamedNode

    init(_ node: NamedNode) { self.node = node }

    /// Its device. Several peers may share one.
    public var id: PeerID { PeerID(node.id.key) }

    /// For a guest, such as a browser, the device that it has joined through. Nil for a device.
    ///
    /// The handshake proves it. The host can read and forge all that its guest says.
    public var host: PeerID? { node.host.map { PeerID($0.key) } }

    /// Random, unless the peer has set ``Node/Options/label``. Like the name, it is only the peer's word.
    package var label: UInt64 { node.id.instance.high }

    /// What the peer calls itself, exactly. Anyone can take any name; print it as ``description`` does.
    public var name: String { node.name }

    /// The name, safe for a terminal, and the start of the ID.
    public var description: String { "\(name.escapedForDisplay) (\(id.short))" }

    public static func == (lhs: Self, rhs: Self) -> Bool { lhs.node.id == rhs.node.id }
    public func hash(into hasher: inout Hasher) { hasher.combine(node.id) }
}

/// In an order that means nothing, and that all nodes agree on.
extension Peer: Comparable {
    public static func < (lhs: Self, rhs: Self) -> Bool { lhs.node.id < rhs.node.id }
}

/// Its `id`, its `name`, and the `instance` that tells this run from others. A guest has its `host` and `hostInstance`
/// too. One that a peer has sent is only its word.
extension Peer: Codable {
    private enum Key: CodingKey {
        case id, name, instance, host, hostInstance
    }

    public init(from decoder: any Decoder) throws {
        let fields = try decoder.container(keyedBy: Key.self)
        let name = try fields.decode(String.self, forKey: .name)
        func node(_ id: Key, _ instance: Key) throws -> NodeID {
            NodeID(
                key: try fields.decode(PeerID.self, forKey: id).key,
                instance: try fields.superDecoder(forKey: instance).text(as: "an instance") {
                    [UInt8](hex: $0).flatMap(RandomID.init(bytes:))
                })
        }
        do { try Validate.name(name) } catch {
            throw DecodingError.dataCorruptedError(forKey: .name, in: fields, debugDescription: "\(error)")
        }
        let role: Role = fields.contains(.host) ? .guest(of: try node(.host, .hostInstance)) : .device
        self.init(NamedNode(id: try node(.id, .instance), name: name, role: role))
    }

    public func encode(to encoder: any Encoder) throws {
        var fields = encoder.container(keyedBy: Key.self)
        try fields.encode(id, forKey: .id)
        try fields.encode(name, forKey: .name)
        try fields.encode(node.id.instance.bytes.hex, forKey: .instance)
        try fields.encodeIfPresent(host, forKey: .host)
        try fields.encodeIfPresent(node.host?.instance.bytes.hex, forKey: .hostInstance)
    }
}

/// How a session stands with a peer.
@nonexhaustive
public enum PeerState: Hashable, Sendable {
    case notConnected
    /// An invitation is under way.
    case connecting
    case connected
    /// A member that has gone quiet. It is being redialled, and what is sent to it is kept.
    case interrupted
    /// It should be a member, being introduced or found by `joinNearby`, but neither side gets through. Both keep trying.
    case unreachable

    init(_ state: EarshotProtocol.PeerState) {
        switch state {
        case .connecting: self = .connecting
        case .connected: self = .connected
        case .interrupted: self = .interrupted
        case .unreachable: self = .unreachable
        }
    }
}
