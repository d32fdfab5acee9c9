internal import Earshot

/// A random number and a name. It holds no secret and proves nothing: any peer can claim any.
open class MCPeerID: NSObject, NSCopying, NSSecureCoding {
    let label: PeerLabel

    open class var supportsSecureCoding: Bool { true }
    open var displayName: String { label.name }

    /// Makes a new identity each time. Apps pass the host's name, which on Linux may be empty or too long, so an empty
    /// name becomes the device's and a long one is cut to 63 bytes.
    public init(displayName myDisplayName: String) {
        var name = myDisplayName.isEmpty ? Node.deviceName : String(myDisplayName.unicodeScalars.prefix(64))
        while !Node.isValid(name: name) {
            if name.count > 1 { name.removeLast() } else { name.unicodeScalars.removeLast() }
        }
        label = PeerLabel(number: .random(in: 1...UInt64.max), name: name)
    }

    init(_ label: PeerLabel) { self.label = label }

    public required init?(coder: NSCoder) {
        guard let text = coder.decodeObject(of: NSString.self, forKey: Self.archiveKey) as String?,
            let label = PeerLabel(archived: text)
        else { return nil }
        self.label = label
    }

    private static let archiveKey = "peer"

    open func encode(with coder: NSCoder) {
        // Apps hash archives. The binary format orders its keys by chance, and XML sorts them.
        (coder as? NSKeyedArchiver)?.outputFormat = .xml
        coder.encode(NSString(string: label.archived), forKey: Self.archiveKey)
        DefaultsKeeper.peerWasArchived()
    }

    open func copy(with zone: NSZone? = nil) -> Any { self }

    open override func isEqual(_ object: Any?) -> Bool { (object as? MCPeerID)?.label == label }

    /// The same in every process, since apps compare the hashes of two peers to choose who invites.
    open override var hash: Int { Int(truncatingIfNeeded: label.number) & .max }

    open override var description: String {
        "<MCPeerID: \(String(label.number, radix: 16)) DisplayName = \(label.name.escapedForDisplay)>"
    }
}

/// An `MCPeerID` as a value that may cross threads.
struct PeerLabel: Hashable, Sendable {
    private static let format = 1

    let number: UInt64
    let name: String

    var archived: String { "\(Self.format):\(String(number, radix: 16)):\(name)" }
}

extension PeerLabel {
    init(_ peer: Peer) { self.init(number: peer.label, name: peer.name) }

    init?(archived text: String) {
        let parts = text.utf8.split(separator: UInt8(ascii: ":"), maxSplits: 2, omittingEmptySubsequences: false)
            .map { String(decoding: $0, as: UTF8.self) }
        // Foundation's own error would say only that the archive may be corrupt.
        if let found = Int(parts[0]), found > Self.format {
            warnOnce("An archived MCPeerID has format \(found), from a later Earshot. Update this one.")
        }
        guard parts.count == 3, Int(parts[0]) == Self.format, let number = UInt64(parts[1], radix: 16),
            Node.isValid(name: parts[2])
        else { return nil }
        self.init(number: number, name: parts[2])
    }
}
