import MultipeerConnectivity
import Testing

/// No two blocks of it are alike.
func sample(_ count: Int) -> Data {
    var data = Data(repeating: 7, count: count)
    for offset in stride(from: 0, to: max(0, count - 8), by: 4093) {
        withUnsafeBytes(of: offset) { data.replaceSubrange(offset..<offset + 8, with: $0) }
    }
    return data
}

@Suite(.timeLimit(.minutes(10))) struct ResourceTests {
    private let completions = Mailbox<(any Error)?>()

    private func withFile(_ contents: Data, _ body: (URL) async throws -> Void) async throws {
        let url = FileManager.default.temporaryDirectory.appendingPathComponent("\(UUID()).bin")
        try contents.write(to: url)
        defer { try? FileManager.default.removeItem(at: url) }
        try await body(url)
    }

    @Test(arguments: [0, 100_000_000])
    func aFileArrivesIntactWithProgressOnBothSides(size: Int) async throws {
        let (first, second) = try await connectedPair()
        let contents = sample(size)
        try await withFile(contents) { url in
            let parent = Progress(totalUnitCount: 1)
            let progress = {
                parent.becomeCurrent(withPendingUnitCount: 1)
                defer { parent.resignCurrent() }
                return first.session.sendResource(
                    at: url, withName: "a/../name", toPeer: second.peer, withCompletionHandler: completions.put)
            }()
            let (theirs, resource) = (try await second.progresses.next(), try await second.resources.next())
            let isIntact = resource.contents == contents
            #expect(
                isIntact && resource.name == "a/../name" && resource.error == nil
                    && resource.url?.lastPathComponent == url.lastPathComponent)
            #expect(try await completions.next() == nil)
            #expect(
                theirs.isFinished && progress?.completedUnitCount == max(1, Int64(size))
                    && parent.fractionCompleted == 1)
        }
    }

    @Test(arguments: [true, false])
    func eitherSideCanCancelAndBothHearThatItWasCancelled(senderCancels: Bool) async throws {
        let (first, second) = try await connectedPair()
        try await withFile(Data()) { url in
            // All hole, and far too large to finish first.
            try FileHandle(forWritingTo: url).truncate(atOffset: 2 << 30)
            let ours = first.session.sendResource(
                at: url, withName: "huge", toPeer: second.peer, withCompletionHandler: completions.put)
            let theirs = try await second.progresses.next()
            (senderCancels ? ours : theirs)?.cancel()
            let (sent, received) = (try await completions.next(), try await second.resources.next())
            #expect((sent as? MCError)?.code == .cancelled)
            #expect((received.error as? MCError)?.code == .cancelled && received.url == nil)
        }
    }

    @Test func aSessionThatIsDisconnectedAndDroppedStillFinishesItsResource() async throws {
        let service = newService()
        let (first, second) = (App("A", service: service), App("B", service: service))
        var session: MCSession? = MCSession(peer: second.peer)
        session?.delegate = second
        try await first.invite(second, into: session)
        try await first.wait(for: "B connected")
        try await withFile(Data()) { url in
            try FileHandle(forWritingTo: url).truncate(atOffset: 2 << 30)
            first.session.sendResource(
                at: url, withName: "huge", toPeer: second.peer, withCompletionHandler: completions.put)
            _ = try await second.progresses.next()
            session.take()?.disconnect()
            #expect((try await completions.next() as? MCError)?.code == .notConnected)
            #expect((try await second.resources.next().error as? MCError)?.code == .notConnected)
        }
    }

    @Test func aReceivedFileCanBeMovedAfterItsCallback() async throws {
        let (first, second) = try await connectedPair()
        try await withFile(sample(1000)) { url in
            // By the end of the second transfer, the first is long over.
            for _ in 0..<2 {
                first.session.sendResource(
                    at: url, withName: "x", toPeer: second.peer, withCompletionHandler: completions.put)
                #expect(try await completions.next() == nil)
            }
            second.session.disconnect()
            try await first.wait(for: "B notConnected")
            try FileManager.default.removeItem(at: url)
            try FileManager.default.moveItem(at: #require(try await second.resources.next().url), to: url)
            #expect(try Data(contentsOf: url) == sample(1000))
        }
    }

    @Test func whatCannotStartGivesNilAndStillCallsTheHandler() async throws {
        let (first, second) = try await connectedPair()
        for (url, peer, code) in [
            ("ftp://127.0.0.1/a", second.peer, MCError.unsupported), ("file:///tmp", makePeer("C"), .notConnected),
        ] {
            #expect(
                first.session.sendResource(
                    at: URL(string: url)!, withName: "x", toPeer: peer, withCompletionHandler: completions.put) == nil)
            #expect((try await completions.next() as? MCError)?.code == code)
        }
        first.session.sendResource(
            at: URL(fileURLWithPath: "/missing"), withName: "x", toPeer: second.peer,
            withCompletionHandler: completions.put)
        #expect(try await completions.next() != nil)
    }

    @Test(arguments: [200, 404])
    func anHTTPResourceIsFetchedAndAnErrorPageIsNotSent(status: Int) async throws {
        let (first, second) = try await connectedPair()
        let url = URL(
            string:
                "http://127.0.0.1:\(try serveOnce("HTTP/1.1 \(status) X\r\nContent-Length: 2\r\nConnection: close\r\n\r\nhi"))/page.txt"
        )!
        first.session.sendResource(
            at: url, withName: "web", toPeer: second.peer, withCompletionHandler: completions.put)
        let error = try await completions.next()
        #expect((error as? URLError)?.code == (status == 200 ? nil : .badServerResponse))
        guard status == 200 else { return }
        let resource = try await second.resources.next()
        #expect(error == nil && resource.contents == Data("hi".utf8) && resource.url?.lastPathComponent == "page.txt")
    }

    /// Answers one request on loopback, and gives the port.
    private func serveOnce(_ response: String) throws -> UInt16 {
        let listener = socket(AF_INET, Int32(SOCK_STREAM.rawValue), 0)
        var address = sockaddr_in()
        (address.sin_family, address.sin_addr.s_addr) = (sa_family_t(AF_INET), inet_addr("127.0.0.1"))
        var length = socklen_t(MemoryLayout<sockaddr_in>.size)
        let isListening = withUnsafeMutablePointer(to: &address) {
            $0.withMemoryRebound(to: sockaddr.self, capacity: 1) {
                bind(listener, $0, length) == 0 && listen(listener, 1) == 0 && getsockname(listener, $0, &length) == 0
            }
        }
        try #require(isListening)
        Thread.detachNewThread {
            let connection = FileHandle(fileDescriptor: accept(listener, nil, nil), closeOnDealloc: true)
            close(listener)
            _ = connection.availableData
            connection.write(Data(response.utf8))
        }
        return address.sin_port.bigEndian
    }
}
