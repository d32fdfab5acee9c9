/// Its methods are called in order, on a serial queue of the session's own.
public protocol MCSessionDelegate: NSObjectProtocol {
    func session(_ session: MCSession, peer peerID: MCPeerID, didChange state: MCSessionState)
    func session(_ session: MCSession, didReceive data: Data, fromPeer peerID: MCPeerID)
    func session(
        _ session: MCSession, didReceive stream: InputStream, withName streamName: String, fromPeer peerID: MCPeerID)
    func session(
        _ session: MCSession, didStartReceivingResourceWithName resourceName: String, fromPeer peerID: MCPeerID,
        with progress: Progress)
    func session(
        _ session: MCSession, didFinishReceivingResourceWithName resourceName: String, fromPeer peerID: MCPeerID,
        at localURL: URL?, withError error: (any Error)?)

    /// Optional. The array holds one `Data`: the SHA-256 of the public key that the peer has proved.
    func session(
        _ session: MCSession, didReceiveCertificate certificate: [Any]?, fromPeer peerID: MCPeerID,
        certificateHandler: @escaping (Bool) -> Void)

    // Objective-C would call these spellings too. Here each needs a requirement, or it would be passed over in silence.
    func session(
        _ session: MCSession, didReceiveCertificate certificate: [Any], fromPeer peerID: MCPeerID,
        certificateHandler: @escaping (Bool) -> Void)
    func session(
        _ session: MCSession, didReceiveCertificate certificate: [AnyObject]?, fromPeer peerID: MCPeerID,
        certificateHandler: @escaping (Bool) -> Void)
    func session(
        _ session: MCSession, didReceiveCertificate certificate: [AnyObject], fromPeer peerID: MCPeerID,
        certificateHandler: @escaping (Bool) -> Void)
    func session(
        _ session: MCSession, didReceiveCertificate certificate: [Any]?, fromPeer peerID: MCPeerID,
        certificateHandler: ((Bool) -> Void)?)
    func session(_ session: MCSession, didReceiveCertificate certificate: [Any]?, fromPeer peerID: MCPeerID) async
        -> Bool
    func session(_ session: MCSession, didReceiveCertificate certificate: [Any], fromPeer peerID: MCPeerID) async
        -> Bool
}

// Each default hands on to the next spelling, so whichever one the app has is reached.
extension MCSessionDelegate {
    public func session(
        _ session: MCSession, didReceiveCertificate certificate: [Any]?, fromPeer peerID: MCPeerID,
        certificateHandler: @escaping (Bool) -> Void
    ) {
        let next: (MCSession, [Any], MCPeerID, @escaping (Bool) -> Void) -> Void = self.session(
            _:didReceiveCertificate:fromPeer:certificateHandler:)
        next(session, certificate ?? [], peerID, certificateHandler)
    }

    public func session(
        _ session: MCSession, didReceiveCertificate certificate: [Any], fromPeer peerID: MCPeerID,
        certificateHandler: @escaping (Bool) -> Void
    ) {
        let objects: [AnyObject]? = certificate.compactMap { $0 as? Data }.map { NSData(data: $0) }
        self.session(session, didReceiveCertificate: objects, fromPeer: peerID, certificateHandler: certificateHandler)
    }

    public func session(
        _ session: MCSession, didReceiveCertificate certificate: [AnyObject]?, fromPeer peerID: MCPeerID,
        certificateHandler: @escaping (Bool) -> Void
    ) {
        let objects: [AnyObject] = certificate ?? []
        self.session(session, didReceiveCertificate: objects, fromPeer: peerID, certificateHandler: certificateHandler)
    }

    public func session(
        _ session: MCSession, didReceiveCertificate certificate: [AnyObject], fromPeer peerID: MCPeerID,
        certificateHandler: @escaping (Bool) -> Void
    ) {
        let next: (MCSession, [Any]?, MCPeerID, ((Bool) -> Void)?) -> Void = self.session(
            _:didReceiveCertificate:fromPeer:certificateHandler:)
        next(
            session, certificate.compactMap { $0 as? NSData }.map { Data(referencing: $0) }, peerID, certificateHandler)
    }

    public func session(
        _ session: MCSession, didReceiveCertificate certificate: [Any]?, fromPeer peerID: MCPeerID,
        certificateHandler: ((Bool) -> Void)?
    ) {
        let call = CertificateCall(self, session, certificate, peerID, certificateHandler)
        Task { await call.run() }
    }

    public func session(_ session: MCSession, didReceiveCertificate certificate: [Any]?, fromPeer peerID: MCPeerID)
        async -> Bool
    {
        let values: [Any] = certificate ?? []
        return await self.session(session, didReceiveCertificate: values, fromPeer: peerID)
    }

    /// With no callback, everyone is accepted, as on Apple's systems, unless the app may have one that cannot be seen.
    public func session(_ session: MCSession, didReceiveCertificate certificate: [Any], fromPeer peerID: MCPeerID)
        async -> Bool
    {
        let doubt: String
        if inheritsConformance(self, { $0 is any MCSessionDelegate.Type }) {
            // An optimized build drops such a method as unused, so there is no way to look for it.
            doubt =
                "\(type(of: self)) inherits its conformance, and a certificate callback of its own could not be called"
        } else if session.securityIdentity != nil || session.requiresCertificateCallback {
            doubt = "this session wants certificates checked and no callback of \(type(of: self)) was found"
        } else {
            return true
        }
        warnOnce(
            "A peer was refused, since \(doubt). Declare session(_:didReceiveCertificate:fromPeer:certificateHandler:) in the class that conforms to MCSessionDelegate."
        )
        return false
    }
}

/// Carries the arguments to the async spelling. Unchecked because the caller has given them up.
/// It is a class because Swift 6.3 over-releases such a tuple when it is taken apart in a task.
private final class CertificateCall: @unchecked Sendable {
    private let delegate: any MCSessionDelegate
    private let session: MCSession
    private let certificate: [Any]?
    private let peer: MCPeerID
    private let handler: ((Bool) -> Void)?

    init(
        _ delegate: any MCSessionDelegate, _ session: MCSession, _ certificate: [Any]?, _ peer: MCPeerID,
        _ handler: ((Bool) -> Void)?
    ) {
        self.delegate = delegate
        self.session = session
        self.peer = peer
        self.handler = handler
        self.certificate = certificate
    }

    func run() async {
        let accepts = await delegate.session(session, didReceiveCertificate: certificate, fromPeer: peer)
        handler?(accepts)
    }
}
