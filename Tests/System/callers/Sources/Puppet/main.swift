// Does what each line of its input says, and prints its callbacks. Its argument is the file that keeps its peer ID.

import MultipeerConnectivity

func show(_ line: String) { FileHandle.standardOutput.write(Data("\(line)\n".utf8)) }

func peerID(keptIn file: URL) throws -> MCPeerID {
    if let archive = try? Data(contentsOf: file) {
        return try NSKeyedUnarchiver.unarchivedObject(ofClass: MCPeerID.self, from: archive)!
    }
    let peer = MCPeerID(displayName: file.lastPathComponent)
    try NSKeyedArchiver.archivedData(withRootObject: peer, requiringSecureCoding: true).write(to: file)
    return peer
}

/// An app that accepts every invitation.
final class Puppet: NSObject, MCSessionDelegate, MCNearbyServiceAdvertiserDelegate, MCNearbyServiceBrowserDelegate {
    private let session: MCSession
    private let advertiser: MCNearbyServiceAdvertiser
    private let browser: MCNearbyServiceBrowser
    private var found: [String: MCPeerID] = [:]

    init(_ peer: MCPeerID) {
        session = MCSession(peer: peer)
        advertiser = MCNearbyServiceAdvertiser(peer: peer, discoveryInfo: nil, serviceType: "puppet")
        browser = MCNearbyServiceBrowser(peer: peer, serviceType: "puppet")
        super.init()
        (session.delegate, advertiser.delegate, browser.delegate) = (self, self, self)
    }

    func obey(_ command: String, _ argument: String) throws {
        let peers = session.connectedPeers
        switch command {
        case "advertise": advertiser.startAdvertisingPeer()
        case "browse": browser.startBrowsingForPeers()
        case "stop-browsing": browser.stopBrowsingForPeers()
        case "invite": browser.invitePeer(found[argument]!, to: session, withContext: nil, timeout: 0)
        case "say": try session.send(Data(argument.utf8), toPeers: peers, with: .reliable)
        case "send":
            for _ in 0..<Int(argument)! { try session.send(Data(count: 1 << 20), toPeers: peers, with: .reliable) }
        case "stream":
            let (stream, count) = (try session.startStream(withName: "stream", toPeer: peers[0]), Int(argument)! << 20)
            stream.open()
            _ = stream.write([UInt8](repeating: 0, count: count), maxLength: count)
            stream.close()
        case "resource":
            session.sendResource(at: URL(string: argument)!, withName: "resource", toPeer: peers[0]) {
                show($0 == nil ? "sent" : "not sent")
            }
        case "disconnect": session.disconnect()
        default: exit(0)
        }
        show("did \(command)")
    }

    func session(_ session: MCSession, peer: MCPeerID, didChange state: MCSessionState) {
        show("\(peer.displayName) is \(state)")
    }

    func session(_ session: MCSession, didReceive data: Data, fromPeer peer: MCPeerID) {
        show("\(peer.displayName) says \(data.count < 100 ? String(decoding: data, as: UTF8.self) : "much")")
    }

    func session(_ session: MCSession, didReceive stream: InputStream, withName: String, fromPeer: MCPeerID) {
        nonisolated(unsafe) let stream = stream
        Thread.detachNewThread {
            var (buffer, total) = ([UInt8](repeating: 0, count: 1 << 16), 0)
            stream.open()
            while case let count = stream.read(&buffer, maxLength: buffer.count), count > 0 { total += count }
            show("stream \(stream.streamStatus == .atEnd ? "ended" : "failed") after \(total) bytes")
        }
    }

    func session(_ session: MCSession, didStartReceivingResourceWithName: String, fromPeer: MCPeerID, with: Progress) {}

    func session(
        _ session: MCSession, didFinishReceivingResourceWithName: String, fromPeer: MCPeerID, at url: URL?,
        withError: Error?
    ) {
        show(url.map { "received \($0.path)" } ?? "not received")
    }

    func advertiser(
        _ advertiser: MCNearbyServiceAdvertiser, didReceiveInvitationFromPeer: MCPeerID, withContext: Data?,
        invitationHandler: @escaping (Bool, MCSession?) -> Void
    ) {
        invitationHandler(true, session)
    }

    func browser(_ browser: MCNearbyServiceBrowser, foundPeer peer: MCPeerID, withDiscoveryInfo: [String: String]?) {
        found[peer.displayName] = peer
        show("found \(peer.displayName)")
    }

    func browser(_ browser: MCNearbyServiceBrowser, lostPeer peer: MCPeerID) { show("lost \(peer.displayName)") }
}

let puppet = Puppet(try peerID(keptIn: URL(fileURLWithPath: CommandLine.arguments[1])))
show("ready")
Thread.detachNewThread {
    while let words = readLine()?.split(separator: " ", maxSplits: 1).map(String.init) {
        DispatchQueue.main.async {
            do { try puppet.obey(words[0], words.last!) } catch { show("failed: \(error)") }
        }
    }
}
RunLoop.main.run()
