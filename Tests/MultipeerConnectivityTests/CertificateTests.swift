import MultipeerConnectivity
import Testing

/// Has everything that a session's delegate needs, but does not conform: that is left to each subclass.
private class Guard: NSObject {
    let log = Mailbox<String>()

    func session(_ session: MCSession, peer peerID: MCPeerID, didChange state: MCSessionState) { log.put("\(state)") }
    func session(_ session: MCSession, didReceive data: Data, fromPeer peerID: MCPeerID) {}
    func session(
        _ session: MCSession, didReceive stream: InputStream, withName streamName: String, fromPeer peerID: MCPeerID
    ) {}
    func session(
        _ session: MCSession, didStartReceivingResourceWithName resourceName: String, fromPeer peerID: MCPeerID,
        with progress: Progress
    ) {}
    func session(
        _ session: MCSession, didFinishReceivingResourceWithName resourceName: String, fromPeer peerID: MCPeerID,
        at localURL: URL?, withError error: (any Error)?
    ) {}
}

private final class Pinning: Guard, MCSessionDelegate {
    var pinned: Data?

    func session(
        _ session: MCSession, didReceiveCertificate certificate: [Any]?, fromPeer peerID: MCPeerID,
        certificateHandler: @escaping (Bool) -> Void
    ) {
        log.put("certificate")
        certificateHandler(certificate?.first as? Data == pinned)
    }
}

private final class WithObjects: Guard, MCSessionDelegate {
    func session(
        _ session: MCSession, didReceiveCertificate certificate: [AnyObject]?, fromPeer peerID: MCPeerID,
        certificateHandler: (Bool) -> Void
    ) {
        log.put("certificate")
        certificateHandler(false)
    }
}

private final class NotOptional: Guard, MCSessionDelegate {
    func session(
        _ session: MCSession, didReceiveCertificate certificate: [Any], fromPeer peerID: MCPeerID,
        certificateHandler: @escaping (Bool) -> Void
    ) {
        log.put("certificate")
        certificateHandler(false)
    }
}

private final class Asynchronous: Guard, MCSessionDelegate {
    func session(_ session: MCSession, didReceiveCertificate certificate: [Any]?, fromPeer peerID: MCPeerID) async
        -> Bool
    {
        log.put("certificate")
        return false
    }
}

@Suite(.timeLimit(.minutes(10))) struct CertificateTests {
    @Test func aPinnedCertificateGetsInBetweenConnectingAndConnected() async throws {
        let (service, delegate) = (newService(), Pinning())
        let (first, second) = (App("A", service: service), App("B", service: service))
        delegate.pinned = first.session.myCertificate
        second.session.delegate = delegate
        try await first.invite(second)
        #expect(
            try await delegate.log.next(3) == ["connecting", "certificate", "connected"] && delegate.pinned?.count == 32
        )
    }

    @Test(arguments: 0..<4)
    func aRejectionCountsInEverySpelling(spelling: Int) async throws {
        let (service, delegate) = (newService(), [Pinning(), WithObjects(), NotOptional(), Asynchronous()][spelling])
        let (first, second) = (App("A", service: service), App("B", service: service))
        second.session.delegate = delegate as? any MCSessionDelegate
        try await first.invite(second)
        #expect(try await delegate.log.next(3) == ["connecting", "certificate", "notConnected"])
        try await first.wait(for: "B notConnected")
        #expect(first.session.connectedPeers.isEmpty && second.session.connectedPeers.isEmpty)
    }

    @Test(arguments: [true, false])
    func aCallbackThatCannotBeReachedFailsClosedWhereTheAppShowsThatItCares(hasIdentity: Bool) async throws {
        final class Subclass: App, @unchecked Sendable {
            func session(
                _ session: MCSession, didReceiveCertificate certificate: [Any]?, fromPeer peerID: MCPeerID,
                certificateHandler: @escaping (Bool) -> Void
            ) {
                certificateHandler(false)
            }
        }
        let service = newService()
        let (first, second) = (
            App("A", service: service),
            Subclass(makePeer("B"), service: service, identity: hasIdentity ? ["mine"] : nil)
        )
        second.session.requiresCertificateCallback = !hasIdentity
        try await first.invite(second)
        #expect(try await second.log.next(2) == ["A connecting", "A notConnected"])
    }
}
