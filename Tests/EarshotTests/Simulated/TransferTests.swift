import Earshot
import EarshotFoundation
import EarshotLibC
import EarshotLocking
import EarshotTesting
import Testing

@Suite struct TransferTests {
    private static let large = pattern(24 << 20)

    @Test func filesNeedNoGracePeriod() async throws {
        try await TransferBench.run { bench in
            try bench.write([1], to: "note")
            let options = Session.Options(gracePeriod: .zero)
            _ = try await bench.transfer(["note"], from: Device("A", options), to: Device("B", options)).sent.get()
            #expect(bench.arrived("note", equalTo: [1]))
        }
    }

    @Test func aTreeArrivesWithItsShapeTimesAndLinksAndTheRestIsReported() async throws {
        try await TransferBench.run { bench in
            let (tree, copy) = ("\(bench.source)/tree", "\(bench.destination)/tree")
            try bench.write(pattern(700_000), to: "tree/sub/run.sh")
            try bench.write([], to: "tree/new\nline -- é")
            mkdir("\(tree)/empty", 0o755)
            chmod("\(tree)/sub/run.sh", 0o4755)
            symlink("../sub/run.sh", "\(tree)/sub/inside")
            symlink("/etc/passwd", "\(tree)/absolute")
            symlink("../tree", "\(tree)/outside")
            mkfifo("\(tree)/pipe", 0o644)
            for path in ["sub/run.sh", "sub", "empty"] {
                utimes("\(tree)/\(path)", [timeval(), timeval(tv_sec: 1_000_000, tv_usec: 5)])
            }

            let (sent, received) = try await bench.transfer(["tree/"])
            #expect(sent.incomplete?.skipped.map(\.path) == ["tree/absolute", "tree/outside", "tree/pipe"])
            let result = try received.get()
            #expect(
                result.paths == [copy] && result.fileCount == 2 && result.byteCount == 700_000
                    && result.skippedCount == 3)
            #expect(
                bench.listing == ["tree"] && bench.arrived("tree/sub/inside", equalTo: pattern(700_000))
                    && bench.arrived("tree/new\nline -- é", equalTo: []))
            #expect(try FileManager.default.destinationOfSymbolicLink(atPath: "\(copy)/sub/inside") == "../sub/run.sh")
            var status = stat()
            for path in ["sub", "empty", "sub/run.sh"] {
                lstat("\(copy)/\(path)", &status)
                #expect(status.modified.tv_sec == 1_000_000 && status.modified.tv_nsec == 5000, "\(path)")
            }
            #expect(status.st_mode & 0o7100 == 0o100)
        }
    }

    @Test func nothingThatExistsIsReplacedOrFollowed() async throws {
        try await TransferBench.run { bench in
            try bench.write([1], to: "one/a.txt")
            try bench.write([2], to: "two/a.txt")
            try bench.write([3], to: ".earshot-partial-x/journal")
            mkdir(bench.destination, 0o755)
            symlink("\(bench.source)/victim", "\(bench.destination)/a.txt")
            symlink(bench.source, "\(bench.destination)/one")
            let paths = try await bench.transfer(["one/a.txt", "two/a.txt", "one", ".earshot-partial-x"]).received.get()
                .paths
            #expect(
                paths
                    == ["a (1).txt", "a (2).txt", "one (1)", "earshot-partial-x"].map { "\(bench.destination)/\($0)" })
            #expect(bench.arrived("a (1).txt", equalTo: [1]) && bench.arrived("a (2).txt", equalTo: [2]))
            #expect(access("\(bench.source)/victim", F_OK) != 0 && access("\(bench.source)/a.txt", F_OK) != 0)
        }
    }

    @Test func anOfferShowsWhatItHoldsAndCanBeDeclinedOrIgnored() async throws {
        try await TransferBench.run { bench in
            try bench.write(pattern(10), to: "d/a")
            try bench.write(pattern(5), to: "b")
            let (sender, receiver) = try await linkedPair()
            let selection = try await sender.node.selectFiles(["\(bench.source)/d", "\(bench.source)/b"])
            let send: @Sendable () async throws -> Void = {
                _ = try await sender.session.sendFiles(selection, to: receiver.peer, timeout: .seconds(20))
            }
            await expectError(.notListening, send)
            await expectError(.storage) { _ = try await sender.node.selectFiles(["\(bench.source)/missing"]) }

            let offers = receiver.session.fileOffers()
            async let declined = expectError(.declined, send)
            let offer = try #require(await offers.first { _ in true })
            #expect(
                offer.summary == selection.summary && offer.summary.names == ["d", "b"] && offer.summary.fileCount == 2
                    && offer.summary.byteCount == 15)
            await offer.decline(reason: "not now")
            let message = await declined?.message
            #expect(message?.hasSuffix("not now.") == true)

            await expectError(.timedOut, send)
            let stale = try #require(await offers.first { _ in true })
            try await stale.waitUntilWithdrawn()
            await expectError(.disconnected) { _ = try await stale.accept(into: bench.destination) }
            #expect(bench.listing.isEmpty)
        }
    }

    @Test func aTransferWaitsOutACutASleepAndNewAddresses() async throws {
        try await TransferBench.run { bench in
            try bench.write(Self.large, to: "large")
            let (sender, receiver) = (try await bench.start(0), try await bench.start(1))
            try receiver.node.advertise()
            let (sent, _) = try await bench.transfer(
                ["large"], from: sender, to: receiver,
                midway: {
                    #expect(!bench.listing.contains("large"))
                    bench.machines[1].isAsleep = true
                    bench.simulation.task {
                        try await bench.simulation.pass(.seconds(120))
                        bench.machines[1].isAsleep = false
                        for movers in [[0], [0, 1]] {
                            await sender.wait(until: receiver, is: .connected)
                            try await bench.simulation.pass(.milliseconds(100))
                            for mover in movers { bench.machines[mover].changeAddress() }
                            await sender.wait(until: receiver, is: .interrupted)
                        }
                    }
                })
            #expect(
                try sent.get().resumedByteCount == 0 && bench.arrived("large", equalTo: Self.large)
                    && sender.memberNames == ["B"])
            #expect((.seconds(120) ... .seconds(130)).contains(bench.simulation.clock.now.offset))
        }
    }

    @Test(arguments: [0, 1])
    func afterEitherSideIsKilledTheNextTryGoesOn(victim: Int) async throws {
        try await TransferBench.run { bench in
            for number in 0..<3 { try bench.write(pattern(8 << 20, from: UInt8(number)), to: "d/\(number)") }
            symlink("0", "\(bench.source)/d/0link")
            let first = try await bench.transfer(["d"], midway: { bench.machines[victim].killNodes() })
            #expect(
                first.sent.code == .disconnected && first.received.code == .disconnected && !bench.listing.contains("d")
            )
            let result = try await bench.transfer(["d"]).sent.get()
            #expect(result.resumedByteCount >= 12 << 20 && !result.startedOver && bench.listing == ["d"])
            for number in 0..<3 {
                #expect(bench.arrived("d/\(number)", equalTo: pattern(8 << 20, from: UInt8(number))))
            }
            #expect(
                try await bench.transfer(["d"]).sent.get().resumedByteCount == 0 && bench.listing == ["d", "d (1)"])
        }
    }

    @Test func aSenderThatIsBackBeforeItsOldLinkHasEndedTakesOver() async throws {
        try await TransferBench.run { bench in
            try bench.write(Self.large, to: "large")
            let (old, receiver) = (try await bench.start(0), try await bench.start(1))
            let (halfway, reached) = AsyncStream<Void>.makeStream()
            let first = bench.simulation.task {
                try await bench.transfer(["large"], from: old, to: receiver, midway: { reached.finish() }).received.code
            }
            for await _ in halfway {}
            await old.node.suspend()
            let result = try await bench.transfer(["large"], to: receiver).sent.get()
            #expect(
                result.resumedByteCount >= 12 << 20 && bench.listing == ["large"]
                    && bench.arrived("large", equalTo: Self.large))
            await old.node.shutdown()
            #expect(try await first.value == .closed)
        }
    }

    @Test(arguments: [true, false])
    func cancellingOnEitherSideIsAnErrorOnBoth(senderCancels: Bool) async throws {
        try await TransferBench.run { bench in
            try bench.write(Self.large, to: "large")
            let (sender, receiver) = try await linkedPair()
            let offers = receiver.session.fileOffers()
            let selection = try await sender.node.selectFiles(["\(bench.source)/large"])
            let tasks = [
                bench.simulation.task { try await sender.session.sendFiles(selection, to: receiver.peer) },
                bench.simulation.task {
                    try await #require(await offers.first { _ in true }).accept(into: bench.destination)
                },
            ]
            try await bench.simulation.pass(.milliseconds(250))
            let (cancelled, other) = senderCancels ? (tasks[0], tasks[1]) : (tasks[1], tasks[0])
            cancelled.cancel()
            await #expect(throws: CancellationError.self) { try await cancelled.value }
            let error = await expectError(.disconnected) { _ = try await other.value }
            #expect(error?.message.hasSuffix("cancelled.") == true && !bench.listing.contains("large"))
        }
    }

    @Test func cancellingAndSendingAgainInOneSessionGoesOn() async throws {
        try await TransferBench.run { bench in
            try bench.write(Self.large, to: "large")
            let (sender, receiver) = try await linkedPair()
            let offers = receiver.session.fileOffers()
            bench.simulation.task {
                for await offer in offers { bench.simulation.task { try await offer.accept(into: bench.destination) } }
            }
            let selection = try await sender.node.selectFiles(["\(bench.source)/large"])
            let first = bench.simulation.task { try await sender.session.sendFiles(selection, to: receiver.peer) }
            try await bench.simulation.pass(.milliseconds(400))
            first.cancel()
            _ = await first.result
            #expect(try await sender.session.sendFiles(selection, to: receiver.peer).resumedByteCount > 0)
            #expect(bench.listing == ["large"] && bench.arrived("large", equalTo: Self.large))
        }
    }

    @Test func severalTransfersRunAtOnceInBothDirectionsWhenOnlyOneSideCanDial() async throws {
        try await TransferBench.run { bench in
            try bench.write(pattern(2 << 20), to: "same")
            let (first, second) = try await linkedPair()
            bench.simulation.host(of: second).blocksIncomingConnections = true
            try await withThrowingTaskGroup { group in
                for (sender, receiver) in [(first, second), (second, first)] {
                    let offers = receiver.session.fileOffers()
                    for _ in 0..<3 {
                        group.addTask {
                            try await sender.session.sendFiles(
                                sender.node.selectFiles(["\(bench.source)/same"]), to: receiver.peer)
                        }
                        group.addTask {
                            try await #require(await offers.first { _ in true }).accept(into: bench.destination)
                        }
                    }
                }
                try await group.waitForAll()
            }
            #expect(
                bench.listing.count == 6 && bench.listing.allSatisfy { bench.arrived($0, equalTo: pattern(2 << 20)) })
            #expect(try await first.history().isEmpty)
        }
    }

    /// `EARSHOT_FULL_SIZE=1` sends 50,000.
    @Test func smallFilesTakeNoRoundTripEachAndDoNotSlowDown() async throws {
        let count = getenv("EARSHOT_FULL_SIZE") == nil ? 3000 : 50_000
        try await TransferBench.run { bench in
            for number in 0..<count { try bench.write(pattern(4096), to: "d/\(number % 50)/\(number)") }
            let (sender, receiver) = try await linkedPair()
            let offers = receiver.session.fileOffers()
            let selection = try await sender.node.selectFiles(["\(bench.source)/d"])
            async let result = sender.session.sendFiles(selection, to: receiver.peer)
            let tenths = Lock<[Duration]>([])
            _ = try await #require(await offers.first { _ in true }).accept(into: bench.destination) { progress in
                tenths.withLock {
                    while $0.count <= progress.completedByteCount * 10 / progress.totalByteCount {
                        $0.append(bench.simulation.clock.now.offset)
                    }
                }
            }
            let (files, times) = (try await result.fileCount, tenths.withLock(\.self))
            #expect(files == count && times[10] - times[0] < .milliseconds(20) * (count / 50))
            #expect(times[10] - times[9] <= times[1] - times[0] + .milliseconds(20))
        }
    }
}
