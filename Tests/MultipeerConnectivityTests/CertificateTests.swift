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

private final class WithOptionalHandler: Guard, MCSessionDelegate {
    func session(
        _ session: MCSession, didReceiveCertificate certificate: [Any]?, fromPeer peerID: MCPeerID,
        certificateHandler: ((Bool) -> Void)?
    ) {
        log.put("certificate")
        certificateHandler?(false)
    }
}

private final class AsynchronousNotOptional: Guard, MCSessionDelegate {
    func session(_ session: MCSession, didReceiveCertificate certificate: [Any], fromPeer peerID: MCPeerID) async
        -> Bool
    {
        log.put("certificate")
        return false
    }
}

private class WithNoCallback: Guard, MCSessionDelegate {}

private class Subclass: WithNoCallback {
    func session(
        _ session: MCSession, didReceiveCertificate certificate: [Any]?, fromPeer peerID: MCPeerID,
        certificateHandler: @escaping (Bool) -> Void
    ) {
        certificateHandler(false)
    }
}

private final class SubclassOfSubclass: Subclass {}

private final class GenericSubclass<Value>: WithNoCallback {
    func session(_ session: MCSession, didReceiveCertificate certificate: [Any]?, fromPeer peerID: MCPeerID) async
        -> Bool
    {
        false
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

    @Test(arguments: 0..<6)
    func aRejectionCountsInEverySpelling(spelling: Int) async throws {
        let delegates = [
            Pinning(), WithObjects(), NotOptional(), Asynchronous(), WithOptionalHandler(), AsynchronousNotOptional(),
        ]
        let (service, delegate) = (newService(), delegates[spelling])
        let (first, second) = (App("A", service: service), App("B", service: service))
        second.session.delegate = delegate as? any MCSessionDelegate
        try await first.invite(second)
        try #require(try await delegate.log.next(2) == ["connecting", "certificate"])
        #expect(try await delegate.log.next() == "notConnected")
        try await first.wait(for: "B notConnected")
        #expect(first.session.connectedPeers.isEmpty && second.session.connectedPeers.isEmpty)
    }

    @Test(arguments: 0..<3)
    func aCallbackThatOnlyASubclassDeclaresLetsNobodyIn(kind: Int) async throws {
        let (service, delegate) = (newService(), [Subclass(), SubclassOfSubclass(), GenericSubclass<Int>()][kind])
        let (first, second) = (App("A", service: service), App("B", service: service))
        second.session.delegate = delegate
        try await first.invite(second)
        #expect(try await delegate.log.next(2) == ["connecting", "notConnected"])
    }

    @Test(arguments: [(false, false), (true, false), (false, true)])
    func withNoCallbackPeersGetInUnlessTheAppShowsThatItCares(hasIdentity: Bool, requires: Bool) async throws {
        let (service, delegate) = (newService(), WithNoCallback())
        let first = App("A", service: service)
        let second = App(makePeer("B"), service: service, identity: hasIdentity ? ["mine"] : nil)
        second.session.delegate = delegate
        second.session.requiresCertificateCallback = requires
        try await first.invite(second)
        #expect(
            try await delegate.log.next(2) == ["connecting", hasIdentity || requires ? "notConnected" : "connected"])
    }
}
