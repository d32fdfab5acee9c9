// Runs the assistant or, given "picker", the browser controller, and prints what their delegates hear.

import MultipeerConnectivity

func show(_ line: String) { FileHandle.standardOutput.write(Data("[\(line)]\n".utf8)) }

final class Reporter: NSObject, MCSessionDelegate, MCAdvertiserAssistantDelegate, MCBrowserViewControllerDelegate {
    func advertiserAssistantWillPresentInvitation(_ assistant: MCAdvertiserAssistant) { show("will present") }
    func advertiserAssistantDidDismissInvitation(_ assistant: MCAdvertiserAssistant) { show("did dismiss") }
    func browserViewControllerDidFinish(_ controller: MCBrowserViewController) { show("finished") }
    func browserViewControllerWasCancelled(_ controller: MCBrowserViewController) { show("cancelled") }

    func session(_ session: MCSession, peer: MCPeerID, didChange state: MCSessionState) {
        show("\(peer.displayName) \(state)")
    }
    func session(_ session: MCSession, didReceive data: Data, fromPeer: MCPeerID) {}
    func session(_ session: MCSession, didReceive stream: InputStream, withName: String, fromPeer: MCPeerID) {}
    func session(_ session: MCSession, didStartReceivingResourceWithName: String, fromPeer: MCPeerID, with: Progress) {}
    func session(
        _ session: MCSession, didFinishReceivingResourceWithName: String, fromPeer: MCPeerID, at: URL?,
        withError: Error?
    ) {}
}

let reporter = Reporter()
let session = MCSession(peer: MCPeerID(displayName: UIDevice.current.name))
session.delegate = reporter
let assistant = MCAdvertiserAssistant(serviceType: "terminal", discoveryInfo: nil, session: session)
assistant.delegate = reporter

if CommandLine.arguments.contains("picker") {
    // Nothing else keeps it, as in an app that presents it.
    let controller = MCBrowserViewController(serviceType: "terminal", session: session)
    controller.delegate = reporter
    controller.present()
} else {
    assistant.start()
}

RunLoop.main.run()
