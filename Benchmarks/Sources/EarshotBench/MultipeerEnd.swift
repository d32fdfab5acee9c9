import MultipeerConnectivity

/// Either end, written as an app for Apple's API would be: it sends from its delegate's callbacks.
///
/// A session makes its callbacks one at a time, and only they touch the variables.
final class MultipeerEnd: NSObject, @unchecked Sendable {
    private let job: Job
    private let session: MCSession
    private let ending = AsyncStream<Void>.makeStream()
    private var passes: ArraySlice<Job.Pass>
    private var number = 0
    private var ping = Data()
    private var start = ContinuousClock.now
    private var times: [Duration] = []

    init(_ job: Job) {
        self.job = job
        passes = job.passes[...]
        session = MCSession(peer: MCPeerID(displayName: job.role.rawValue))
    }

    /// This API cannot dial an address, so the ends meet under a service type that is named after the port.
    func run() async {
        let service = "bench-\(job.port)"
        let advertiser = MCNearbyServiceAdvertiser(peer: session.myPeerID, discoveryInfo: nil, serviceType: service)
        let browser = MCNearbyServiceBrowser(peer: session.myPeerID, serviceType: service)
        session.delegate = self
        advertiser.delegate = self
        browser.delegate = self
        if job.role == .serve {
            advertiser.startAdvertisingPeer()
            report("ready")
        } else {
            browser.startBrowsingForPeers()
        }
        for await _ in ending.stream {}
        advertiser.stopAdvertisingPeer()
        browser.stopBrowsingForPeers()
        session.disconnect()
    }

    private func send(_ data: Data, to peer: MCPeerID) {
        do { try session.send(data, toPeers: [peer], with: .reliable) } catch { fail("\(error)") }
    }

    private func call(_ peer: MCPeerID) {
        guard let pass = passes.first else { return ending.continuation.finish() }
        let message = Data(payload(number))
        start = .now
        if job.work == .roundTrip {
            ping = message
            send(message, to: peer)
        } else {
            for number in 0..<pass.count { send(pass.isTimed ? message : Data(payload(number)), to: peer) }
        }
    }

    private func takeAnswer(_ data: Data, in pass: Job.Pass, from peer: MCPeerID) {
        let elapsed = ContinuousClock.now - start
        if job.work == .roundTrip {
            verify(data == ping)
            if pass.isTimed { times.append(elapsed) }
            if advance(in: pass), pass.isTimed { report(roundTrips: times) }
        } else {
            verify(data.elementsEqual(receipt))
            if pass.isTimed { report(elapsed: elapsed) }
            passes.removeFirst()
        }
        call(peer)
    }

    private func takeMessage(_ data: Data, in pass: Job.Pass, from peer: MCPeerID) {
        verify(pass.isTimed ? data.count == messageSize : data.elementsEqual(payload(number)))
        if advance(in: pass) { send(Data(receipt), to: peer) }
    }

    /// Counts one message, and says whether that ended the pass.
    private func advance(in pass: Job.Pass) -> Bool {
        number = (number + 1) % pass.count
        if number == 0 { passes.removeFirst() }
        return number == 0
    }
}

extension MultipeerEnd: MCSessionDelegate {
    func session(_ session: MCSession, peer: MCPeerID, didChange state: MCSessionState) {
        if state == .connected, job.role == .call { call(peer) }
        if state == .notConnected { ending.continuation.finish() }
    }

    func session(_ session: MCSession, didReceive data: Data, fromPeer peer: MCPeerID) {
        guard let pass = passes.first else { fail("More arrived than was sent.") }
        switch (job.role, job.work) {
        case (.call, _): takeAnswer(data, in: pass, from: peer)
        case (.serve, .roundTrip): send(data, to: peer)
        default: takeMessage(data, in: pass, from: peer)
        }
    }

    func session(_ session: MCSession, didReceive stream: InputStream, withName: String, fromPeer: MCPeerID) {}

    func session(_ session: MCSession, didStartReceivingResourceWithName: String, fromPeer: MCPeerID, with: Progress) {}

    func session(
        _ session: MCSession, didFinishReceivingResourceWithName: String, fromPeer: MCPeerID, at: URL?,
        withError: (any Error)?
    ) {}
}

extension MultipeerEnd: MCNearbyServiceAdvertiserDelegate, MCNearbyServiceBrowserDelegate {
    func advertiser(
        _ advertiser: MCNearbyServiceAdvertiser, didReceiveInvitationFromPeer: MCPeerID, withContext: Data?,
        invitationHandler: @escaping (Bool, MCSession?) -> Void
    ) {
        invitationHandler(true, session)
    }

    func browser(_ browser: MCNearbyServiceBrowser, foundPeer peer: MCPeerID, withDiscoveryInfo: [String: String]?) {
        browser.invitePeer(peer, to: session, withContext: nil, timeout: 30)
    }

    func browser(_ browser: MCNearbyServiceBrowser, lostPeer: MCPeerID) {}
}
