import Earshot
import EarshotFoundation
import EarshotLibC
import Testing

/// The real platform: sockets, TLS and threads, on the loopback interface only.
@Suite(.timeLimit(.minutes(10))) struct LoopbackTests {
    @Test func nodesFindEachOtherAndExchangeTheLargestMessage() async throws {
        let service = Session.Options(service: "t\(UInt32.random(in: 0...UInt32.max))")
        let (first, second) = (try await Device("A", service), try await Device("B", service))
        for device in [first, second] { try await device.session.joinNearby() }
        var bytes = [UInt8](repeating: 7, count: Session.largestMessage)
        for index in stride(from: 0, to: bytes.count, by: 4099) { bytes[index] = UInt8(truncatingIfNeeded: index) }
        try await first.session.send(bytes, to: first.session.firstMember())
        for try await case .message(let message) in second.session.events {
            let isIntact = message.bytes.count == bytes.count && memcmp(message.bytes, bytes, bytes.count) == 0
            #expect(isIntact)
            break
        }
        try await first.session.waitUntilConfirmed()
    }

    @Test func manyTasksSendingAtOnceEachKeepTheirOrder() async throws {
        let (sender, receiver) = try await linkedPair()
        async let received = receiver.next(8 * 5000)
        try await withThrowingTaskGroup { group in
            for task in 0..<8 {
                group.addTask(executorPreference: task == 0 ? sender.node.executor : nil) {
                    for number in 0..<5000 { try await sender.session.send("\(task) \(number)") }
                }
            }
            try await group.waitForAll()
        }
        let byTask = Dictionary(grouping: try await received) { $0.prefix(4) }
        #expect(
            byTask.count == 8 && byTask.allSatisfy { prefix, texts in texts == (0..<5000).map { "\(prefix) \($0)" } })
    }

    @Test func aRelayBetweenTwoPairingNodesMakesTheirDigitsDiffer() async throws {
        let (alice, bob, relay) = (try await Device("Alice"), try await Device("Bob"), try await Device("Bob"))
        // The relay ends TLS on both sides, as it must to read anything, and confirms whatever it is shown.
        let relayAddress = try #require(Address("127.0.0.1:\(relay.node.port)"))
        let alicesSide = try await pair(alice, with: relay, through: relayAddress)
        let bobsSide = try await pair(relay, with: bob)
        #expect(alicesSide[0] == alicesSide[1] && bobsSide[0] == bobsSide[1])
        #expect(alicesSide[0] != bobsSide[0], "this fails by chance once in a million runs")
    }

    @Test func aTakenPortAClosedPortAndAnotherKeyAreClearErrors() async throws {
        let (first, second) = (try await Device("A"), try await Device("B"))
        let taken = await expectError(.system) {
            _ = try await Node.start(
                service: "test", name: "C", options: .init(home: .ephemeral, interfaces: ["lo"], port: first.node.port))
        }
        #expect(taken?.message == "Cannot listen on port \(first.node.port): address already in use.")
        let misdirected = try #require(PeerLink("earshot://\(first.peer.id):\(second.node.port)/127.0.0.1"))
        await expectError(.wrongIdentity) { try await first.session.invite(misdirected) }
        await second.node.shutdown()
        await expectError(.closed) { _ = try second.node.openSession(admitting: .anyone) }
        await expectError(.unreachable) { try await first.invite(second) }
    }

    @Test func aTaskOnTheNodesExecutorOutlivesTheNode() async throws {
        let device = try await Device("A")
        let result = await Task.detached(executorPreference: device.node.executor) {
            await device.node.shutdown()
            await Task.yield()
            return "still running"
        }.value
        #expect(result == "still running")
    }

    /// In a process of its own, so that the other tests do not blur the counts.
    @Test(.enabled(if: FileManager.default.fileExists(atPath: "/proc/self"), "It needs Linux's /proc."))
    func fiveHundredCyclesLeaveDescriptorsThreadsAndMemoryFlat() async {
        await #expect(processExitsWith: .success) {
            let host = try await Device("Host")
            var baseline = Usage()
            for cycle in 0..<550 {
                if cycle == 50 { baseline = Usage() }
                let guest = try await Device("Guest")
                try await guest.invite(host)
                try await guest.session.send("cycle \(cycle)")
                await guest.node.shutdown()
                #expect(try await host.next(3) == ["Guest joined", "Guest: cycle \(cycle)", "Guest left"])
            }
            let usage = Usage()
            // The last guest's thread may still be closing its descriptors.
            #expect(
                usage.descriptors <= baseline.descriptors + 12 && usage.threads <= baseline.threads + 4,
                "\(baseline), then \(usage)")
            #expect(
                usage.residentPages - baseline.residentPages < (2 << 20) / Int(getpagesize()),
                "\(baseline), then \(usage)")
        }
    }
}

private struct Usage {
    let descriptors = Usage.count("fd")
    let threads = Usage.count("task")
    let residentPages = Int(try! String(contentsOfFile: "/proc/self/statm", encoding: .utf8).split(separator: " ")[1])!

    private static func count(_ folder: String) -> Int {
        try! FileManager.default.contentsOfDirectory(atPath: "/proc/self/\(folder)").count
    }
}
