import Earshot
import EarshotFoundation
import EarshotLibC
import EarshotLocking
import EarshotTesting
import Testing

@Suite struct UpdateTests {
    /// A folder that has been delivered once.
    private struct Delivered: Sendable {
        let bench: TransferBench
        let sender: Device
        let receiver: Device

        static func run(_ body: @escaping @Sendable (Delivered, TransferBench) async throws -> Void) async throws {
            try await TransferBench.run { bench in
                try bench.write(pattern(1 << 20), to: "d/large")
                try bench.write([1], to: "d/sub/small")
                try bench.write([], to: "d/empty")
                symlink("large", "\(bench.source)/d/link")
                let delivered = Delivered(
                    bench: bench, sender: try await bench.start(0), receiver: try await bench.start(1))
                #expect(try await delivered.update().resumedByteCount == 0)
                try await body(delivered, bench)
            }
        }

        func update(_ paths: [String] = ["d"], confirm: @escaping @Sendable (Int) async -> Bool = { _ in true })
            async throws -> TransferResult
        {
            try await bench.transfer(paths, from: sender, to: receiver, update: true, confirm: confirm).sent.get()
        }

        func editCopy(_ path: String, to bytes: [UInt8]) throws {
            try Data(bytes).write(to: URL(filePath: "\(bench.destination)/\(path)"))
        }
    }

    @Test func onlyChangedBlocksAreSentAndNothingIsDeleted() async throws {
        try await Delivered.run { delivered, bench in
            #expect(try await delivered.update { _ in false }.resumedByteCount == (1 << 20) + 1)
            bench.overwrite("\(bench.source)/d/large", at: 500_000, with: [0, 0, 0])
            try bench.write([2], to: "d/new/file")
            try FileManager.default.removeItem(atPath: "\(bench.source)/d/sub")
            _ = (unlink("\(bench.source)/d/link"), symlink("empty", "\(bench.source)/d/link"))
            let asked = Lock<[Int]>([])
            let result = try await delivered.update { count in asked.withLock { $0.append(count) } == () }
            #expect(
                result.resumedByteCount == (1 << 20) - (128 << 10) && result.replacedFileCount == 2
                    && asked.withLock(\.self) == [2])
            #expect(bench.listing == ["d"] && bench.names(in: "d") == ["empty", "large", "link", "new", "sub"])
            #expect(
                ["d/large", "d/new/file", "d/link"].allSatisfy(bench.isCopied)
                    && bench.arrived("d/sub/small", equalTo: [1]))
        }
    }

    @Test(arguments: [0, 5, 3 << 20]) func aFileMayShrinkOrGrow(size: Int) async throws {
        try await Delivered.run { delivered, bench in
            try bench.write(pattern(size), to: "d/large")
            let result = try await delivered.update()
            #expect(
                result.resumedByteCount == (size > 5 ? 1 << 20 : 0) + 1 && result.replacedFileCount == 1
                    && bench.isCopied("d/large"))
        }
    }

    @Test func whatTheReceiverHasChangedOrAddedIsKeptBesideTheNew() async throws {
        try await Delivered.run { delivered, bench in
            bench.overwrite("\(bench.destination)/d/sub/small", at: 0, with: [7])
            try delivered.editCopy("d/own", to: [8])
            for path in ["d/sub/small", "d/own"] { try bench.write([2], to: path) }
            #expect(try await delivered.update().keptBoth == ["d/own", "d/sub/small"])
            // The numbered ones are the sender's copies from now on.
            for path in ["d/sub/small", "d/own"] { try bench.write([3], to: path) }
            let result = try await delivered.update()
            #expect(result.keptBoth.isEmpty && result.replacedFileCount == 2)
            for (path, byte) in [("d/sub/small", 7), ("d/sub/small (1)", 3), ("d/own", 8), ("d/own (1)", 3)] {
                #expect(bench.arrived(path, equalTo: [UInt8(byte)]), "\(path)")
            }
        }
    }

    @Test(arguments: ["d", "d/sub/small"]) func movingTheNumberedCopyOverTheOtherEndsAConflict(item: String)
        async throws
    {
        try await Delivered.run { delivered, bench in
            let copy = item == "d" ? "d/sub/small" : "small"
            #expect(try await delivered.update([item]).foundEarlierCopy == (item == "d"))
            try delivered.editCopy(copy, to: [7])
            try bench.write([2], to: "d/sub/small")
            #expect(try await delivered.update([item]).keptBoth.count == 1)
            rename("\(bench.destination)/\(copy) (1)", "\(bench.destination)/\(copy)")
            try bench.write([3], to: "d/sub/small")
            let result = try await delivered.update([item])
            #expect(result.keptBoth.isEmpty && result.replacedFileCount == 1 && bench.arrived(copy, equalTo: [3]))
        }
    }

    @Test func deletingTheNumberedCopyDoesNotGiveUpTheReceiversVersion() async throws {
        try await Delivered.run { delivered, bench in
            try delivered.editCopy("d/sub/small", to: [7])
            try bench.write([2], to: "d/sub/small")
            _ = try await delivered.update()
            unlink("\(bench.destination)/d/sub/small (1)")
            #expect(
                try await delivered.update().keptBoth == ["d/sub/small"] && bench.arrived("d/sub/small", equalTo: [7]))
        }
    }

    @Test func aNameThatKeepsChangingItsKindHasOneCopyOfEach() async throws {
        try await Delivered.run { delivered, bench in
            for round in 0..<4 as Range<UInt8> {
                try FileManager.default.removeItem(atPath: "\(bench.source)/d/sub")
                try bench.write([round], to: round.isMultiple(of: 2) ? "d/sub" : "d/sub/small")
                _ = try await delivered.update()
            }
            #expect(bench.names(in: "d") == ["empty", "large", "link", "sub", "sub (1)"])
            #expect(bench.arrived("d/sub/small", equalTo: [3]) && bench.arrived("d/sub (1)", equalTo: [2]))
        }
    }

    @Test func aFileThatTheReceiverHasMadePrivateStaysSo() async throws {
        try await Delivered.run { delivered, bench in
            chmod("\(bench.destination)/d/sub/small", 0o600)
            try bench.write([2], to: "d/sub/small")
            #expect(try await delivered.update().replacedFileCount == 1)
            var status = stat()
            #expect(stat("\(bench.destination)/d/sub/small", &status) == 0 && status.st_mode & 0o777 == 0o600)
        }
    }

    @Test(arguments: [true, false]) func aNoOrAnEditDuringTheQuestionKeepsBoth(edits: Bool) async throws {
        try await Delivered.run { delivered, bench in
            try bench.write([2], to: "d/sub/small")
            let result = try await delivered.update { _ in
                edits && (try? delivered.editCopy("d/sub/small", to: [1, 1])) != nil
            }
            #expect(result.keptBoth == ["d/sub/small"] && result.replacedFileCount == 0)
            #expect(
                bench.arrived("d/sub/small", equalTo: edits ? [1, 1] : [1])
                    && bench.arrived("d/sub/small (1)", equalTo: [2]))
        }
    }

    enum Meddling: CaseIterable {
        case newFileDamaged, unchangedFileDeleted, unchangedFileEdited, copyRenamed
    }

    @Test(arguments: Meddling.allCases) func whatChangesDuringTheQuestionIsNoSuccess(meddling: Meddling) async throws {
        try await Delivered.run { delivered, bench in
            try bench.write([2], to: "d/sub/small")
            let error = await expectError(.storage) {
                _ = try await delivered.update { _ in
                    switch meddling {
                    case .newFileDamaged: try? delivered.editCopy("\(bench.listing[0])/1/sub/small", to: [3])
                    case .unchangedFileDeleted: unlink("\(bench.destination)/d/large")
                    case .unchangedFileEdited: try? delivered.editCopy("d/large", to: pattern(1 << 20, from: 9))
                    case .copyRenamed: rename("\(bench.destination)/d", "\(bench.destination)/backup")
                    }
                    return true
                }
            }
            #expect(error?.message.contains("changed or deleted") == true)
            #expect(bench.arrived("\(meddling == .copyRenamed ? "backup" : "d")/sub/small", equalTo: [1]))
        }
    }

    @Test func whatWasAwayForOneUpdateIsStillTheSenders() async throws {
        try await Delivered.run { delivered, bench in
            rename("\(bench.source)/d/sub", "\(bench.source)/away")
            _ = try await delivered.update()
            rename("\(bench.source)/away", "\(bench.source)/d/sub")
            try bench.write([2], to: "d/sub/small")
            #expect(try await delivered.update().replacedFileCount == 1 && bench.isCopied("d/sub/small"))
        }
    }

    @Test func theStartOfAnEditedCopyCannotBeGuessedAt() async throws {
        try await Delivered.run { delivered, bench in
            try delivered.editCopy("d/sub/small", to: [7, 8, 9])
            try bench.write([7], to: "d/sub/small")
            #expect(try await delivered.update().resumedByteCount == 1 << 20)
        }
    }

    @Test func aPlainAcceptReplacesNothing() async throws {
        try await Delivered.run { delivered, bench in
            try bench.write([2], to: "d/sub/small")
            let offers = delivered.receiver.session.fileOffers()
            let update = try await delivered.sender.node.selectFiles(["\(bench.source)/d"]).asUpdate()
            async let sent = delivered.sender.session.sendFiles(update, to: delivered.receiver.peer)
            let offer = try #require(await offers.first { _ in true })
            _ = try await (offer.accept(into: bench.destination), sent)
            #expect(
                offer.summary.isUpdate && bench.listing == ["d", "d (1)"] && bench.arrived("d/sub/small", equalTo: [1]))
        }
    }

    @Test func neitherAnotherSenderNorAnotherFolderOfThatNameIsAnUpdate() async throws {
        try await Delivered.run { delivered, bench in
            try bench.write([2], to: "d/sub/small")
            _ = try await bench.transfer(["d"], from: Device("C"), to: delivered.receiver, update: true).sent.get()
            try bench.write([3], to: "other/d/sub/small")
            _ = try await delivered.update(["other/d"])
            #expect(bench.listing == ["d", "d (1)", "d (2)"] && bench.arrived("d/sub/small", equalTo: [1]))
        }
    }

    @Test(arguments: [true, false]) func aFolderThatHasTakenTheCopysNameIsLeftAlone(isDelivered: Bool) async throws {
        try await Delivered.run { delivered, bench in
            try FileManager.default.removeItem(atPath: "\(bench.destination)/d")
            if isDelivered {
                _ = try await bench.transfer(["d"], from: Device("C"), to: delivered.receiver).sent.get()
            } else {
                mkdir("\(bench.destination)/d", 0o755)
                try delivered.editCopy("d/diary", to: [1])
            }
            let before = bench.names(in: "d")
            try bench.write([2], to: "d/empty")
            #expect(try await delivered.update().replacedFileCount == 0)
            #expect(bench.listing == ["d", "d (1)"] && bench.names(in: "d") == before)
        }
    }

    @Test func aLinkInPlaceOfAFolderIsNotFollowed() async throws {
        try await Delivered.run { delivered, bench in
            rename("\(bench.destination)/d/sub", "\(bench.destination)/elsewhere")
            symlink("../elsewhere", "\(bench.destination)/d/sub")
            try bench.write([2], to: "d/sub/small")
            #expect(try await delivered.update().keptBoth == ["d/sub"])
            #expect(bench.arrived("elsewhere/small", equalTo: [1]) && bench.arrived("d/sub (1)/small", equalTo: [2]))
        }
    }

    @Test func anItemIsFoundWhateverItWasSentWithAndGetsNewPermissions() async throws {
        try await Delivered.run { delivered, bench in
            try bench.write([1], to: "note")
            _ = try await delivered.update(["note", "d"])
            try bench.write([2], to: "note")
            chmod("\(bench.source)/d/large", 0o500)
            #expect(try await delivered.update(["note"]).replacedFileCount == 1)
            #expect(try await delivered.update().replacedFileCount == 0 && bench.listing == ["d", "note"])
            var status = stat()
            #expect(stat("\(bench.destination)/d/large", &status) == 0 && status.st_mode & 0o777 == 0o500)
        }
    }
}
