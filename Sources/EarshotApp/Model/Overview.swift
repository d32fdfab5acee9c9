import Earshot
import EarshotFoundation

/// Everything that a face shows, apart from the entries of conversations.
public struct Overview: Equatable, Sendable, Encodable {
    public struct Identity: Equatable, Sendable, Encodable {
        public let id: PeerID
        public let shortID: String
        public let name: String
    }

    public let me: Identity
    public let isVisible: Bool
    /// Whether another program on this machine, such as `receive`, shows this device whatever this one does.
    public let isListedByAnotherProgram: Bool
    public let usesLocalSend: Bool
    public let keepsHistory: Bool
    public let canKeepHistory: Bool
    /// Where received files go.
    public let folder: String
    public let conversations: [Conversation]
    public let prompts: [Prompt]
    public let pairing: PairingProgress?
    public let outbox: [Job.Summary]
}

public enum ConversationID: Hashable, Sendable, LosslessStringConvertible, Codable {
    case device(PeerID)
    /// Every device that is connected.
    case group
    case guest(UInt64)

    /// A guest has the same conversation at each of its visits.
    public init(guest: PeerID) { self = .guest(UInt64(guest.description.prefix(16), radix: 16) ?? 0) }

    public init?(_ description: String) {
        if description == "group" {
            self = .group
        } else if description.hasPrefix("guest-"), let number = UInt64(description.dropFirst("guest-".count)) {
            self = .guest(number)
        } else if let id = PeerID(description) {
            self = .device(id)
        } else {
            return nil
        }
    }

    public var description: String {
        switch self {
        case .device(let id): id.description
        case .group: "group"
        case .guest(let number): "guest-\(number)"
        }
    }

    public init(from decoder: any Decoder) throws {
        guard let id = ConversationID(try String(from: decoder)) else {
            throw DecodingError.dataCorrupted(
                .init(codingPath: decoder.codingPath, debugDescription: "no conversation"))
        }
        self = id
    }

    public func encode(to encoder: any Encoder) throws { try description.encode(to: encoder) }
}

public struct Conversation: Equatable, Sendable, Encodable {
    public enum Kind: String, Sendable, Encodable {
        case device, group, guest
    }

    public enum State: String, Sendable, Encodable {
        case away, nearby, inviting, connected, reconnecting

        public var isMember: Bool { self == .connected || self == .reconnecting }
    }

    public let id: ConversationID
    public let kind: Kind
    public let name: String
    public let state: State
    public var shortID: String?
    public var isPaired = false
    /// For a guest: whether it is let in with no question when it comes again.
    public var isRemembered = false
    /// Set when it goes by the name of another device, which is paired.
    public var warning: String?
    /// `bluetooth` or `network`: what carries a device's link, or would. Nil while it is away.
    public var path: String?
    /// `localsend` while it is in sight by that protocol.
    public var `protocol`: String?
    public var isEncrypted = true
    public var takesChat = false
    public var takesFiles = false
    /// Whether it can be written to with no invitation.
    public var takesText = false
    /// Whether what is sent while it is away waits in the outbox.
    public var isWaitedFor = false
    public var unread = 0
    public var lastText: String?
    public var lastTime: Date?
    public var members: [String] = []

    public var isOnBluetooth: Bool { path == LinkPath.bluetooth.rawValue }
    public var isRelayed: Bool { path == LinkPath.relay.rawValue }
}

/// A question that waits for the person.
public struct Prompt: Equatable, Sendable, Encodable {
    public enum Kind: String, Sendable, Encodable {
        case chat, files, text, pair, guest
    }

    private enum CodingKeys: CodingKey {
        case id, kind, name, shortID, isPaired, warning, wish, asked, expires
    }

    public let id: Int
    public let kind: Kind
    public let name: String
    /// What follows the name, as in "wants to chat".
    public let wish: String
    public let asked: Date
    public let expires: Date
    public let device: Device
    /// Nil for a guest.
    public var shortID: String?
    public var isPaired = false
    public var warning: String?
}

public struct PairingProgress: Equatable, Sendable, Encodable {
    public enum Stage: String, Sendable, Encodable {
        case waiting, comparing
        /// This side has confirmed the digits, and the other not yet.
        case confirmed
    }

    public var stage: Stage
    public var name: String?
    public var shortID: String?
    public var digits: String?
    /// Once there are digits.
    public var device: Device?
}
