import Earshot

/// A device by its ID and the name that it goes by, whether it is running or only remembered.
public protocol NamedDevice {
    var id: PeerID { get }
    var name: String { get }
}

/// A device by its ID and name alone.
public struct Device: NamedDevice, Hashable, Sendable, Codable, CustomStringConvertible {
    public let id: PeerID
    public let name: String

    /// `localsend` for a device that speaks that, and otherwise nil.
    public private(set) var `protocol`: String?

    public init(id: PeerID, name: String) { (self.id, self.name) = (id, name) }
    public init(_ device: some NamedDevice) { self.init(id: device.id, name: device.name) }
    public init(localSend device: some NamedDevice) {
        (id, name, self.protocol) = (device.id, device.name, "localsend")
    }

    public var description: String { "\(name.escapedForDisplay) (\(id.short))" }
}

extension Peer: NamedDevice {}
extension PairedDevice: NamedDevice {}

/// How a device is shown to a person, so that no device can pass for another.
public struct Labels {
    private let own: Device?
    private let paired: [PairedDevice]
    /// Others that are on show with it.
    private let company: [any NamedDevice]
    private let companyIDs: [PeerID]

    public init(node: Node, company: [any NamedDevice] = []) {
        self.init(own: Device(node.peer), paired: node.pairedDevices.current, company: company)
    }

    /// - Parameters:
    ///   - own: This device, or nil for a command that starts no node.
    ///   - paired: The devices that it is paired with.
    ///   - company: Others that are on show.
    public init(own: Device?, paired: [PairedDevice], company: [any NamedDevice]) {
        (self.own, self.paired, self.company) = (own, paired, company)
        companyIDs = company.map(\.id)
    }

    /// The name, the start of the ID, and whether it is paired.
    public func full(_ peer: some NamedDevice) -> String {
        "\(peer.name.escapedForDisplay) (\(id(of: peer)), \(standing(of: peer)))"
    }

    /// The name alone, unless that could be mistaken.
    public func brief(_ peer: some NamedDevice) -> String {
        let isNamesake = { (other: any NamedDevice) in other.id != peer.id && other.name.isSameName(as: peer.name) }
        let hasNamesake = company.contains(where: isNamesake) || own.map(isNamesake) == true
        // Letters that look alike are too many to list, so wherever a paired name could be imitated, strangers are marked.
        let couldImitate = !isPaired(peer.id) && !paired.isEmpty
        return hasNamesake || couldImitate || warning(about: peer) != nil ? full(peer) : peer.name.escapedForDisplay
    }

    /// The sender of an entry, where it is shown away from its conversation's heading.
    public func sender(of entry: Entry) -> String {
        switch entry.conversation {
        case .device(let id) where entry.direction == .incoming: brief(Device(id: id, name: entry.sender))
        case .guest where entry.direction == .incoming: "the guest \(entry.sender.escapedForDisplay)"
        // A line to the group is stored with its label.
        default: entry.sender.escapedForDisplay
        }
    }

    public func id(of device: some NamedDevice) -> String {
        device.id.distinctStart(among: companyIDs + paired.map(\.id) + [own?.id].compactMap(\.self))
    }

    public func standing(of device: some NamedDevice) -> String {
        if device.id == own?.id { return "own identity" }
        return warning(about: device) ?? (isPaired(device.id) ? "paired" : "not paired")
    }

    /// Nil unless it goes by the name of another device, which is paired.
    public func warning(about device: some NamedDevice) -> String? {
        let owners = paired.filter { $0.name.isSameName(as: device.name) }
        guard !owners.isEmpty, device.id != own?.id, !owners.contains(where: { $0.id == device.id }) else { return nil }
        return isPaired(device.id) ? "paired under another name" : "NOT the paired device of that name"
    }

    private func isPaired(_ id: PeerID) -> Bool { id == own?.id || paired.contains { $0.id == id } }
}

extension String {
    /// Swift compares strings up to Unicode normalization already. The round trip makes "ß" and "SS" equal too.
    ///
    /// Phones write `’` where a keyboard has `'`, and other tools show a host's name with `.local`.
    public func isSameName(as other: String) -> Bool { plainName == other.plainName }

    private var plainName: String {
        let words = uppercased().lowercased().split(whereSeparator: \.isWhitespace)
        guard !words.isEmpty else { return self }
        let plain = String(
            words.joined(separator: " ").map { "‘’ʼ".contains($0) ? "'" : "“”".contains($0) ? "\"" : $0 })
        let ending = [".local", ".local."].first { plain.hasSuffix($0) && plain != $0 }
        return String(plain.dropLast(ending?.count ?? 0))
    }
}

extension PeerID {
    /// The short form, or as much more as it takes to differ from the others: eight digits can be forged.
    public func distinctStart(among others: [PeerID]) -> String {
        let text = description
        // Those that share most digits are next to it in order. Spelling out a whole crowd's would stall a listing.
        var (below, above): (PeerID?, PeerID?) = (nil, nil)
        for other in others where other != self {
            if other < self { below = max(below ?? other, other) } else { above = min(above ?? other, other) }
        }
        let shared =
            [below, above].compactMap(\.self).map { zip(text, $0.description).prefix { $0 == $1 }.count }.max() ?? 0
        return String(text.prefix(shared < short.count ? short.count : shared + 4))
    }
}

extension Departure {
    /// What follows the member's name. Nil when it is we who are leaving.
    public var story: String? {
        let what: String? =
            switch cause {
            case .left: isLocal ? nil : "left"
            case .removed: isLocal ? "was removed" : "removed this device"
            case .forgotten:
                isLocal ? "is no longer paired, and was let go" : "has forgotten this device; pair again to rejoin"
            case .lost: "did not come back"
            case .restarted: "was restarted"
            case .protocolViolation: "was cut off for a fault in the protocol"
            default: "was disconnected"
            }
        return what.map { "\($0)\(reason.isEmpty ? "" : ": \(reason.escapedForDisplay)")" }
    }
}
