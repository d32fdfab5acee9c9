import Earshot
import EarshotFoundation
import EarshotLibC
import EarshotLocking
import EarshotTesting
import Testing

/// Sources and partial data that change under a transfer, or between two tries.
@Suite struct ChangingFileTests {
    private static let large = pattern(12 << 20)
    private static let block: Int64 = 128 << 10

    /// Gives the partial folder, which has at least half of it.
    private static func cutOff(_ paths: [String], on bench: TransferBench) async throws -> String {
        _ = try await bench.transfer(paths, midway: { bench.machines[0].killNodes() })
        return "\(bench.destination)/\(try #require(bench.listing.first))"
    }

    private static func size(of path: String) -> Int64 {
        var status = stat()
        return stat(path, &status) == 0 ? Int64(status.st_size) : 0
    }

    @Test func aSourceThatIsAllNewStartsOver() async throws {
        try await TransferBench.run { bench in
            try bench.write(Self.large, to: "large")
            _ = try await Self.cutOff(["large"], on: bench)
            bench.overwrite("\(bench.source)/large", at: 0, with: Self.large.map { ~$0 })
            let result = try await bench.transfer(["large"]).sent.get()
            #expect(
                result.startedOver && result.resumedByteCount == 0 && bench.isCopied("large")
                    && bench.listing == ["large"])
        }
    }

    @Test func changesToAnInterruptedFolderCostOnlyTheirBlocks() async throws {
        try await TransferBench.run { bench in
            try bench.write([1], to: "d/a gone")
            try bench.write([2], to: "d/b to be a folder")
            try bench.write(Self.large, to: "d/large")
            let kept = Self.size(of: "\(try await Self.cutOff(["d"], on: bench))/1/large")
            bench.overwrite("\(bench.source)/d/large", at: 5, with: [0, 0, 0])
            for name in ["a gone", "b to be a folder"] { unlink("\(bench.source)/d/\(name)") }
            try bench.write(pattern(1 << 20), to: "d/b to be a folder/new")
            let result = try await bench.transfer(["d"]).sent.get()
            #expect(result.resumedByteCount == kept - Self.block && !result.startedOver)
            #expect(bench.names(in: "d") == ["b to be a folder", "large"])
            #expect(bench.isCopied("d/large") && bench.isCopied("d/b to be a folder/new"))
        }
    }

    enum Mishap: CaseIterable {
        case overwritten, cutShort, lengthened, deleted, madeALink, givenASecondName, journalLost
    }

    @Test(arguments: Mishap.allCases) func damageBetweenTriesIsRepaired(mishap: Mishap) async throws {
        try await TransferBench.run { bench in
            try bench.write(Self.large, to: "large")
            try bench.write([7], to: "victim")
            let partial = try await Self.cutOff(["large"], on: bench)
            let (file, kept) = ("\(partial)/1", Self.size(of: "\(partial)/1"))
            var expected: Int64 = 0
            switch mishap {
            case .overwritten:
                bench.overwrite(file, at: 1 << 20, with: [0, 0, 0])
                expected = kept - Self.block
            case .cutShort: (_, expected) = (truncate(file, 5), 5)
            case .lengthened: (_, expected) = (truncate(file, 20 << 20), kept / Self.block * Self.block)
            case .deleted: unlink(file)
            case .madeALink: _ = (unlink(file), symlink("\(bench.source)/victim", file))
            case .givenASecondName: _ = (unlink(file), link("\(bench.source)/victim", file))
            case .journalLost: (_, expected) = (unlink("\(partial)/journal"), kept)
            }
            #expect(try await bench.transfer(["large"]).sent.get().resumedByteCount == expected)
            #expect(
                bench.isCopied("large") && bench.listing == ["large"] && Self.size(of: "\(bench.source)/victim") == 1)
        }
    }

    @Test(arguments: [Mishap.overwritten, .cutShort, .deleted], ["a whole", "b being written"])
    func damageInFlightIsNeverPublished(mishap: Mishap, victim: String) async throws {
        try await TransferBench.run { bench in
            try bench.write(pattern(1000), to: "d/a whole")
            try bench.write(Self.large, to: "d/b being written")
            let first = try await bench.transfer(
                ["d"],
                midway: {
                    let path = "\(bench.destination)/\(bench.listing[0])/1/\(victim)"
                    let file = open(path, O_WRONLY)
                    defer { close(file) }
                    _ =
                        mishap == .deleted
                        ? unlink(path) : mishap == .cutShort ? ftruncate(file, 5) : Int32(write(file, [9, 9, 9], 3))
                })
            #expect(first.sent.code == .storage && first.received.code == .storage && !bench.listing.contains("d"))
            _ = try await bench.transfer(["d"]).sent.get()
            #expect(bench.isCopied("d/a whole") && bench.isCopied("d/b being written") && bench.listing == ["d"])
        }
    }

    @Test func partialDataGoesAfterAWeek() async throws {
        try await TransferBench.run { bench in
            try bench.write(Self.large, to: "large")
            let partial = try await Self.cutOff(["large"], on: bench)
            try await bench.start(1).node.removeAbandonedTransfers(in: bench.destination)
            #expect(bench.listing.count == 1)
            utimes("\(partial)/journal", [timeval(), timeval(tv_sec: time(nil) - 7 * 24 * 3600 - 60, tv_usec: 0)])
            try await bench.start(1).node.removeAbandonedTransfers(in: bench.destination)
            #expect(bench.listing.isEmpty)
        }
    }

    @Test func aFileThatChangesWhileItIsReadIsALossThatCannotBeMissed() async throws {
        try await TransferBench.run { bench in
            try bench.write(pattern(24 << 20), to: "large")
            try bench.write([1], to: "vanishing")
            try bench.write([2], to: "small")
            let (sent, received) = try await bench.transfer(
                ["large", "vanishing", "small"],
                midway: {
                    bench.overwrite("\(bench.source)/large", at: 0, with: pattern(24 << 20, from: 9))
                    unlink("\(bench.source)/vanishing")
                })
            #expect(sent.code == .incomplete && sent.incomplete?.byteCount == 1)
            #expect(
                sent.incomplete?.skipped.map(\.reason) == [
                    "it changed while it was being sent", "no such file or directory",
                ])
            #expect(try received.get().skipped.map(\.path) == ["large", "vanishing"] && bench.listing == ["small"])
        }
    }

    @Test func aWriteThroughAMappingIsSeen() async throws {
        try await TransferBench.run { bench in
            let size = 24 << 20
            try bench.write(pattern(size), to: "mapped")
            let file = open("\(bench.source)/mapped", O_RDWR)
            nonisolated(unsafe) let map = try #require(mmap(nil, size, PROT_WRITE, MAP_SHARED, file, 0))
            close(file)
            defer { munmap(map, size) }
            // A page that is dirty already takes further writes with no change of the file's times.
            let mark: @Sendable (UInt8) -> Void = {
                for offset in [0, size - 1] { map.storeBytes(of: $0, toByteOffset: offset, as: UInt8.self) }
            }
            mark(1)
            let (sent, _) = try await bench.transfer(["mapped"], midway: { mark(2) })
            #expect(sent.code == .incomplete && bench.listing.isEmpty)
        }
    }

    @Test(arguments: [0, 100, 12 << 20], [false, true])
    func aGrowingFileArrivesAsItWasListed(size: Int, isUpdate: Bool) async throws {
        try await TransferBench.run { bench in
            let (sender, receiver) = (try await bench.start(0), try await bench.start(1))
            if isUpdate {
                try bench.write(pattern(size / 2), to: "log")
                _ = try await bench.transfer(["log"], from: sender, to: receiver).sent.get()
            }
            try bench.write(pattern(size), to: "log")
            let append: @Sendable () -> Void = {
                let file = open("\(bench.source)/log", O_WRONLY | O_APPEND)
                #expect(write(file, [1], 1) == 1 && close(file) == 0)
            }
            _ = try await bench.transfer(
                ["log"], from: sender, to: receiver, update: isUpdate, selected: append, midway: append
            ).sent.get()
            #expect(bench.arrived("log", equalTo: pattern(size)))
        }
    }

    @Test func aFileThatIsWrittenAnewAndLongerIsNotCutToItsOldSize() async throws {
        try await TransferBench.run { bench in
            try bench.write(pattern(100), to: "notes")
            let (sent, _) = try await bench.transfer(
                ["notes"], selected: { try bench.write(pattern(200, from: 9), to: "notes") })
            #expect(sent.code == .incomplete && bench.listing.isEmpty)
        }
    }

    @Test func aDestinationThatIsMovedIsReportedWhereItIs() async throws {
        try await TransferBench.run { bench in
            try bench.write(Self.large, to: "large")
            let (_, received) = try await bench.transfer(
                ["large"], midway: { rename(bench.destination, "\(bench.destination) moved") })
            #expect(try received.get().paths.map(Self.size) == [Int64(Self.large.count)])
        }
    }
}
