import MultipeerConnectivity

class RequiredMethods: NSObject {
    func session(_ session: MCSession, peer: MCPeerID, didChange state: MCSessionState) {}
    func session(_ session: MCSession, didReceive data: Data, fromPeer: MCPeerID) {}
    func session(_ session: MCSession, didReceive stream: InputStream, withName: String, fromPeer: MCPeerID) {}
    func session(_ session: MCSession, didStartReceivingResourceWithName: String, fromPeer: MCPeerID, with: Progress) {}
    func session(
        _ session: MCSession, didFinishReceivingResourceWithName: String, fromPeer: MCPeerID, at: URL?,
        withError: Error?
    ) {}
    func advertiser(
        _ advertiser: MCNearbyServiceAdvertiser, didReceiveInvitationFromPeer: MCPeerID, withContext: Data?,
        invitationHandler: @escaping (Bool, MCSession?) -> Void
    ) {}
    func browser(_ browser: MCNearbyServiceBrowser, foundPeer: MCPeerID, withDiscoveryInfo: [String: String]?) {}
    func browser(_ browser: MCNearbyServiceBrowser, lostPeer: MCPeerID) {}
    func browserViewControllerDidFinish(_ controller: MCBrowserViewController) {}
    func browserViewControllerWasCancelled(_ controller: MCBrowserViewController) {}
}

typealias EveryDelegate = MCSessionDelegate & MCNearbyServiceAdvertiserDelegate & MCNearbyServiceBrowserDelegate
    & MCAdvertiserAssistantDelegate & MCBrowserViewControllerDelegate

final class SmallestDelegate: RequiredMethods, EveryDelegate {}

final class FullDelegate: RequiredMethods, EveryDelegate {
    func session(
        _ session: MCSession, didReceiveCertificate: [Any]?, fromPeer: MCPeerID,
        certificateHandler: @escaping (Bool) -> Void
    ) {}
    func advertiser(_ advertiser: MCNearbyServiceAdvertiser, didNotStartAdvertisingPeer: Error) {}
    func browser(_ browser: MCNearbyServiceBrowser, didNotStartBrowsingForPeers: Error) {}
    func advertiserAssistantWillPresentInvitation(_ assistant: MCAdvertiserAssistant) {}
    func advertiserAssistantDidDismissInvitation(_ assistant: MCAdvertiserAssistant) {}
    func browserViewController(
        _ controller: MCBrowserViewController, shouldPresentNearbyPeer: MCPeerID, withDiscoveryInfo: [String: String]?
    ) -> Bool { false }
}

/// Apple's enums are not frozen, so apps have this last case.
func name(of state: MCSessionState) -> String {
    switch state {
    case .notConnected: return "notConnected"
    case .connecting: return "connecting"
    case .connected: return "connected"
    @unknown default: return "unknown"
    }
}
