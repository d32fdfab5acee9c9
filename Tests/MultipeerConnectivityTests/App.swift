import MultipeerConnectivity
import Testing

func newService() -> String { "T-\(UInt32.random(in: 0...UInt32.max))" }

/// It stays on loopback and out of the user's home, even under a bare `swift test`.
func makePeer(_ name: String) -> MCPeerID {
    confinePeersToLoopback(keepingKeyIn: Bundle.main.bundleURL.appendingPathComponent("multipeer-test-key").path)
    return MCPeerID(displayName: name)
}

func archive(_ peer: MCPeerID) throws -> Data {
    try NSKeyedArchiver.archivedData(withRootObject: peer, requiringSecureCoding: true)
}

func unarchivePeer(_ archive: Data) throws -> MCPeerID {
    try #require(try NSKeyedUnarchiver.unarchivedObject(ofClass: MCPeerID.self, from: archive))
}

/// Values that callbacks put in and a test waits for.
final class Mailbox<Value>: @unchecked Sendable {
    private struct Box: @unchecked Sendable { let value: Value }

    private let (stream, continuation) = AsyncStream<Box>.makeStream()

    func put(_ value: Value) { continuation.yield(Box(value: value)) }

    func next() async throws -> Value { try #require(await stream.first { _ in true }).value }

    func next(_ count: Int) async throws -> [Value] {
        var values: [Value] = []
        for _ in 0..<count { values.append(try await next()) }
        return values
    }
}

/// An app's networking layer, which writes down its callbacks.
class App: NSObject, MCSessionDelegate, MCNearbyServiceAdvertiserDelegate, MCNearbyServiceBrowserDelegate,
    @unchecked Sendable
{
    let peer: MCPeerID
    let session: MCSession
    let advertiser: MCNearbyServiceAdvertiser
    let browser: MCNearbyServiceBrowser
    let log = Mailbox<String>()
    let sightings = Mailbox<(peer: MCPeerID, info: [String: String]?, isFound: Bool)>()
    let invitations = Mailbox<(peer: MCPeerID, context: Data?, handler: (Bool, MCSession?) -> Void)>()
    let streams = Mailbox<InputStream>()
    let progresses = Mailbox<Progress>()
    let resources = Mailbox<(name: String, url: URL?, contents: Data?, error: (any Error)?)>()
    let failures = Mailbox<any Error>()

    init(
        _ peer: MCPeerID, service: String, info: [String: String]? = nil, identity: [Any]? = nil,
        encryption: MCEncryptionPreference = .required
    ) {
        self.peer = peer
        session = MCSession(peer: peer, securityIdentity: identity, encryptionPreference: encryption)
        advertiser = MCNearbyServiceAdvertiser(peer: peer, discoveryInfo: info, serviceType: service)
        browser = MCNearbyServiceBrowser(peer: peer, serviceType: service)
        super.init()
        (session.delegate, advertiser.delegate, browser.delegate) = (self, self, self)
    }

    convenience init(_ name: String, service: String) { self.init(makePeer(name), service: service) }

    func find(_ other: App) async throws {
        other.advertiser.startAdvertisingPeer()
        browser.stopBrowsingForPeers()
        browser.startBrowsingForPeers()
        while case let sighting = try await sightings.next(), sighting.peer != other.peer || !sighting.isFound {}
    }

    /// Invites it, and it accepts into this session or its own.
    func invite(_ other: App, from own: MCSession? = nil, into theirs: MCSession? = nil) async throws {
        try await find(other)
        browser.invitePeer(other.peer, to: own ?? session, withContext: nil, timeout: 0)
        try await other.invitations.next().handler(true, theirs ?? other.session)
    }

    func wait(for line: String) async throws { while try await log.next() != line {} }

    func session(_ session: MCSession, peer peerID: MCPeerID, didChange state: MCSessionState) {
        #expect(!Thread.isMainThread)
        if state != .connected || session.connectedPeers.contains(peerID) {
            log.put("\(peerID.displayName) \(state)")
        } else {
            log.put("not listed")
        }
    }

    func session(_ session: MCSession, didReceive data: Data, fromPeer peerID: MCPeerID) {
        log.put(
            "\(peerID.displayName): \(data.count > 100 ? "\(data.count) bytes" : String(decoding: data, as: UTF8.self))"
        )
    }

    func session(
        _ session: MCSession, didReceive stream: InputStream, withName streamName: String, fromPeer peerID: MCPeerID
    ) {
        log.put("\(peerID.displayName) streams \(streamName)")
        streams.put(stream)
    }

    func session(
        _ session: MCSession, didStartReceivingResourceWithName resourceName: String, fromPeer peerID: MCPeerID,
        with progress: Progress
    ) {
        progresses.put(progress)
    }

    func session(
        _ session: MCSession, didFinishReceivingResourceWithName resourceName: String, fromPeer peerID: MCPeerID,
        at localURL: URL?, withError error: (any Error)?
    ) {
        resources.put((resourceName, localURL, localURL.flatMap { try? Data(contentsOf: $0) }, error))
    }

    /// Its subclasses would be refused every peer without it.
    func session(
        _ session: MCSession, didReceiveCertificate certificate: [Any]?, fromPeer peerID: MCPeerID,
        certificateHandler: @escaping (Bool) -> Void
    ) {
        certificateHandler(true)
    }

    func advertiser(
        _ advertiser: MCNearbyServiceAdvertiser, didReceiveInvitationFromPeer peerID: MCPeerID,
        withContext context: Data?, invitationHandler: @escaping (Bool, MCSession?) -> Void
    ) {
        dispatchPrecondition(condition: .onQueue(.main))
        invitations.put((peerID, context, invitationHandler))
    }

    func advertiser(_ advertiser: MCNearbyServiceAdvertiser, didNotStartAdvertisingPeer error: any Error) {
        failures.put(error)
    }

    func browser(
        _ browser: MCNearbyServiceBrowser, foundPeer peerID: MCPeerID, withDiscoveryInfo info: [String: String]?
    ) {
        dispatchPrecondition(condition: .onQueue(.main))
        sightings.put((peerID, info, true))
    }

    func browser(_ browser: MCNearbyServiceBrowser, lostPeer peerID: MCPeerID) { sightings.put((peerID, nil, false)) }
}

/// Two connected apps, A and B, whose logs are empty.
func connectedPair() async throws -> (App, App) {
    let service = newService()
    let (first, second) = (App("A", service: service), App("B", service: service))
    try await first.invite(second)
    #expect(try await first.log.next(2) == ["B connecting", "B connected"])
    #expect(try await second.log.next(2) == ["A connecting", "A connected"])
    return (first, second)
}

/// An app whose session's queue stays blocked in the first message until the test opens the gate.
final class Stuck: App, @unchecked Sendable {
    let gate = DispatchSemaphore(value: 0)

    override func session(_ session: MCSession, didReceive data: Data, fromPeer peerID: MCPeerID) {
        log.put("stuck")
        gate.wait()
        gate.signal()
    }
}

/// A connected pair, A and B, where B is stuck.
func stuckPair() async throws -> (App, Stuck) {
    let service = newService()
    let (first, second) = (App("A", service: service), Stuck("B", service: service))
    try await first.invite(second)
    try await first.wait(for: "B connected")
    try first.session.send(Data(), toPeers: [second.peer], with: .reliable)
    try await second.wait(for: "stuck")
    return (first, second)
}
