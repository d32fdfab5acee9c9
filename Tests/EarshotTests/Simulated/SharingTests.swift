import Earshot
import EarshotFoundation
import EarshotLibC
import EarshotTesting
import Testing

@Suite struct SharingTests {
    /// Gives the session and the member through which `shared` is reached.
    private static func sharing(_ body: @escaping @Sendable (TransferBench, Session, Peer) async throws -> Void)
        async throws
    {
        try await TransferBench.run { bench in
            try bench.write(pattern(300_000), to: "shared/logs/today")
            try bench.write([1], to: "shared/note")
            try bench.write([9], to: "secret/file")
            try bench.write([9], to: "shared/.earshot-partial-\(String(repeating: "0", count: 32))/1")
            let (getter, sharer) = try await linkedPair()
            let requests = sharer.session.fileRequests()
            let serving = bench.simulation.task {
                for await request in requests { _ = try? await request.serve(from: "\(bench.source)/shared") }
            }
            defer { serving.cancel() }
            try await body(bench, getter.session, sharer.peer)
            withExtendedLifetime((getter, sharer)) {}
        }
    }

    @Test func aShareIsListedWithPathsThatCanBeFetched() async throws {
        try await Self.sharing { bench, session, sharer in
            for (paths, expected) in [
                ([], ["logs 0", "logs/today 300000", "note 1"]), (["./logs/today"], ["logs/today 300000"]),
            ] {
                var lines: [String] = []
                try await session.listFiles(paths, of: sharer) { lines.append("\($0.path) \($0.byteCount)") }
                #expect(lines == expected)
            }
            _ = try await session.requestFiles(["logs/today", "/note"], from: sharer).accept(into: bench.destination)
            #expect(bench.listing == ["note", "today"] && bench.arrived("today", equalTo: pattern(300_000)))
        }
    }

    @Test func whoeverAsksHearsWhatWasLeftOutAndWhy() async throws {
        try await Self.sharing { bench, session, sharer in
            symlink("../secret", "\(bench.source)/shared/out")
            let listed = try await session.listFiles(of: sharer) { _ in }
            let fetched = try await session.requestFiles(from: sharer).accept(into: bench.destination)
            #expect(listed.map(\.path) == ["shared/out"] && fetched.skipped == listed && fetched.skippedCount == 1)
            for path in ["out", "out/file"] {
                let error = await expectError(.declined) { _ = try await session.requestFiles([path], from: sharer) }
                #expect(error?.message.contains("no link is followed") == true)
            }
        }
    }

    @Test func aWholeShareIsFetchedAndUpdated() async throws {
        try await Self.sharing { bench, session, sharer in
            _ = try await session.requestFiles(from: sharer).accept(into: bench.destination)
            try bench.write(pattern(400_000), to: "shared/logs/today")
            let result = try await session.requestFiles(from: sharer, updating: true).acceptUpdate(
                into: bench.destination)
            #expect(result.resumedByteCount == 300_001 && result.replacedFileCount == 1)
            #expect(
                bench.listing == ["shared"] && bench.names(in: "shared") == ["logs", "note"]
                    && bench.isCopied("shared/logs/today"))
        }
    }

    @Test func nothingOutsideIsReachedOrNamed() async throws {
        try await Self.sharing { bench, session, sharer in
            symlink("../secret", "\(bench.source)/shared/way")
            symlink("\(bench.source)/secret/file", "\(bench.source)/shared/straight")
            await expectError(.invalidArgument) {
                _ = try await session.requestFiles(["logs/../../secret"], from: sharer)
            }
            let partial = ".earshot-partial-\(String(repeating: "0", count: 32))"
            for path in ["way", "way/file", "straight", "\(bench.source.dropFirst())x", "missing", partial] {
                let error = await expectError(.declined) { _ = try await session.requestFiles([path], from: sharer) }
                #expect(error?.message.contains("\(bench.source)/shared") == false)
            }
            let result = try await session.requestFiles(from: sharer).accept(into: bench.destination)
            #expect(result.skippedCount == 2 && bench.names(in: "shared") == ["logs", "note"])
        }
    }

    @Test func aMemberThatSharesNothingSaysSo() async throws {
        try await withSimulation { _ in
            let (getter, other) = try await linkedPair()
            await expectError(.notListening) { _ = try await getter.session.requestFiles(from: other.peer) }
        }
    }
}
