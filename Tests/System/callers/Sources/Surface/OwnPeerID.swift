import MultipeerConnectivity.MCPeerID

final class OwnPeerID: MCPeerID {
    override init(displayName: String) { super.init(displayName: displayName) }
    required init?(coder: NSCoder) { super.init(coder: coder) }

    override class var supportsSecureCoding: Bool { true }
    override var displayName: String { super.displayName }
    override func encode(with coder: NSCoder) { super.encode(with: coder) }
    override func copy(with zone: NSZone? = nil) -> Any { super.copy(with: zone) }
}
