import EarshotFoundation
import EarshotProtocol
import Testing

@testable import Earshot
@testable import EarshotFiles

/// People keep these files across updates. Never make a fixture again: add one for each new format.
@Suite(.timeLimit(.minutes(10))) struct StoredFormatTests {
    static let fixtures = URL(filePath: #filePath).deletingLastPathComponent().appending(path: "../Fixtures/format-1")
    private static let peerID = "01a9d14fd15704447d03e1a499f281418bc8706f691d6031a8892295d8f90c53"

    static let devices = [
        PairedDevice(
            id: PeerID(String(repeating: "ab", count: 32))!, name: "Küche \"2\" 👩‍👩‍👧",
            addresses: ["192.0.2.1:61000", "[2001:db8::1]:61001", "[fe80::1%eth0]:61002"].map { Address($0)! }),
        PairedDevice(id: PeerID(String(repeating: "0f", count: 32))!, name: ""),
    ]

    /// What the partial transfer is of. It stopped within the second file.
    static let files = [("note", "A file that has come whole.\n"), ("trip/a", "One that has not come whole.\n")]

    /// A home folder with the fixtures' identity and devices.
    private func makeHome(in root: String) throws -> String {
        for (fixture, name) in [("TEST-ONLY-identity", "identity"), ("trusted.json", "trusted.json")] {
            try Data(contentsOf: Self.fixtures.appending(path: fixture)).write(to: URL(filePath: "\(root)/\(name)"))
        }
        return root
    }

    @Test func aHomeFolderOpensWhole() async throws {
        try await withTemporaryFolder { root in
            let device = try await Device("A", home: .folder(makeHome(in: root)))
            #expect(device.peer.id.description == Self.peerID)
            #expect(device.node.pairedDevices.current == Self.devices)
            await device.node.shutdown()
        }
    }

    @Test(arguments: [("identity", "format 1", "format 2"), ("trusted.json", #""format" : 1"#, #""format" : 2"#)])
    func aHomeFileOfALaterFormatIsRefusedAndLeftAlone(name: String, current: String, later: String) async throws {
        try await withTemporaryFolder { root in
            let file = URL(filePath: "\(try makeHome(in: root))/\(name)")
            let contents = Data(try String(contentsOf: file, encoding: .utf8).replacing(current, with: later).utf8)
            try contents.write(to: file)
            let error = await expectError(.storage) { _ = try await Device("A", home: .folder(root)) }
            #expect(error?.message == "\(file.path) has format 2, from a later Earshot. Update this one.")
            #expect(try Data(contentsOf: file) == contents)
        }
    }

    @Test(arguments: [1, 2], [true, false])
    func aPartialTransferGoesOnIfItsSenderVouchesForIt(format: Int, canCompare: Bool) async throws {
        try await withTemporaryFolder { root in
            try layOutPartial(in: root, format: format)
            let result = try await transfer(in: root, canCompare: canCompare).get()
            #expect(result.resumedByteCount == (canCompare ? 40 : 0) && result.skippedCount == 0)
            #expect(try contents(of: "\(root)/to") == Dictionary(uniqueKeysWithValues: Self.files))
        }
    }

    @Test func whatIsDamagedInAPartialTransferIsSentAgain() async throws {
        try await withTemporaryFolder { root in
            try layOutPartial(in: root)
            let partial = try #require(try FileManager.default.contentsOfDirectory(atPath: "\(root)/to").first)
            try Self.write([("\(partial)/1", Self.files[0].1.uppercased())], in: "\(root)/to")
            #expect(try await transfer(in: root).get().resumedByteCount == 12)
            #expect(try contents(of: "\(root)/to") == Dictionary(uniqueKeysWithValues: Self.files))
        }
    }

    @Test func aDeliveryOpensWholeAndOneOfALaterFormatIsNotTrusted() throws {
        var bytes = Array(try Data(contentsOf: Self.fixtures.appending(path: "delivery")))
        let delivery = try #require(Delivery(decoding: bytes))
        #expect(delivery.entries.indices.map(delivery.entries.path) == ["note", "trip", "trip/a", "trip/link"])
        #expect(delivery.encoded == bytes)
        let checksum = Surroundings.cryptography.makeChecksum()
        checksum.add(Array(Self.files[0].1.utf8)[...])
        #expect(delivery.entries[0].checksum == checksum.finish() && delivery.entries[0].storedName?.text == "note (1)")
        bytes["earshot delivery".count] = 2
        #expect(Delivery(decoding: bytes) == nil)
    }

    @Test func aPartialTransferOfALaterFormatIsRefusedAndLeftAlone() async throws {
        try await withTemporaryFolder { root in
            try layOutPartial(in: root) { $0.replacing(#""format":1"#, with: #""format":3"#) }
            let before = try contents(of: "\(root)/to")
            let error = await expectError(.storage) { _ = try await transfer(in: root).get() }
            #expect(error?.message.contains("has format 3, from a later Earshot") == true)
            #expect(try contents(of: "\(root)/to") == before)
        }
    }

    /// Writing the journal also keeps it from looking abandoned.
    private func layOutPartial(in root: String, format: Int = 1, editingJournal edit: (String) -> String = { $0 })
        throws
    {
        let partial = try contents(of: Self.fixtures.appending(path: "../format-\(format)/partial").standardized.path)
        try Self.write(partial.map { ($0, $0.hasSuffix("/journal") ? edit($1) : $1) }, in: "\(root)/to")
    }

    /// Gives what the receiver makes of it.
    private func transfer(in root: String, canCompare: Bool = true) async throws -> Result<TransferResult, any Error> {
        let (sender, receiver) = (try await Device("A", home: .folder(makeHome(in: root))), try await Device("B"))
        try await sender.invite(receiver)
        let offers = receiver.session.fileOffers()
        let receiving = Task { try await #require(await offers.first { _ in true }).accept(into: "\(root)/to") }
        _ = try? await sender.session.sendFiles(
            Self.selection(in: root, by: sender.node, canCompare: canCompare), to: receiver.peer)
        let result = await receiving.result
        for device in [sender, receiver] { await device.node.shutdown() }
        return result
    }

    /// A source digest follows from paths, which no fixture can hold, so this one is fixed.
    static func selection(in root: String, by node: Node, canCompare: Bool) async throws -> FileSelection {
        try write(files, in: "\(root)/from")
        var selection = try await node.selectFiles(["\(root)/from/note", "\(root)/from/trip"])
        (selection.listing.offer.source, selection.listing.offer.canCompare) = (Array(1...32), canCompare)
        return selection
    }

    private static func write(_ files: [(String, String)], in folder: String) throws {
        for (path, text) in files {
            let file = URL(filePath: "\(folder)/\(path)")
            try FileManager.default.createDirectory(
                at: file.deletingLastPathComponent(), withIntermediateDirectories: true)
            try Data(text.utf8).write(to: file)
        }
    }

    /// The text of every file under a folder, by its path.
    private func contents(of folder: String) throws -> [String: String] {
        try FileManager.default.subpathsOfDirectory(atPath: folder).reduce(into: [:]) { files, path in
            files[path] = try? String(contentsOfFile: "\(folder)/\(path)", encoding: .utf8)
        }
    }
}
