import EarshotFoundation
import Testing

@testable import Earshot

@Suite(.timeLimit(.minutes(10))) struct StorageTests {
    private static func identity(in folder: String) async throws -> PeerID {
        try await withNode(service: "test", name: "A", options: .init(home: .folder(folder), interfaces: ["lo"])) {
            $0.peer.id
        }
    }

    private func read(_ path: String) throws -> String { try String(contentsOfFile: path, encoding: .utf8) }
    private func write(_ text: String, to path: String) throws { try Data(text.utf8).write(to: URL(filePath: path)) }

    @Test func nodesThatStartTogetherShareOnePrivateIdentity() async throws {
        try await withTemporaryFolder { root in
            let folder = "\(root)/not/made/yet"
            let ids = try await withThrowingTaskGroup { group in
                for _ in 0..<8 { group.addTask { try await Self.identity(in: folder) } }
                return try await group.reduce(into: Set<PeerID>()) { $0.insert($1) }
            }
            #expect(try await [Self.identity(in: folder)] == ids)
            #expect(try FileManager.default.contentsOfDirectory(atPath: folder) == ["identity"])
            #expect(
                try FileManager.default.attributesOfItem(atPath: "\(folder)/identity")[.posixPermissions] as? UInt
                    == 0o600)
        }
    }

    @Test func aDamagedIdentityIsNamedAndNeverReplaced() async throws {
        try await withTemporaryFolder { folder in
            _ = try await Self.identity(in: folder)
            let path = "\(folder)/identity"
            let intact = try read(path)
            // This character lies within the private half, so the file still parses.
            var altered = Array(intact.utf8)
            let position = intact.split(separator: "\n").prefix(2).joined().utf8.count + 2 + 55
            altered[position] = altered[position] == 0x41 ? 0x42 : 0x41
            let later = "Earshot identity, format 2" + intact.drop { $0 != "\n" }
            for damaged in ["", "junk", String(intact.prefix(120)), String(decoding: altered, as: UTF8.self), later] {
                try write(damaged, to: path)
                let error = await expectError(.storage) { _ = try await Self.identity(in: folder) }
                #expect(error?.message.contains(path) == true)
                #expect(try read(path) == damaged)
            }
        }
    }

    @Test func changesFromManyWritersAllLandAndARunningNodeFollows() async throws {
        try await withTemporaryFolder { folder in
            let device = try await Device("A", home: .folder(folder))
            try await withThrowingTaskGroup { group in
                for number in 10..<40 {
                    let id = try #require(PeerID(String(repeating: "\(number)", count: 32)))
                    group.addTask {
                        try await FileTrustStore(folder: folder).add(PairedDevice(id: id, name: "\(number)"))
                    }
                }
                try await group.waitForAll()
            }
            #expect(await device.node.pairedDevices.contains { $0.count == 30 })
        }
    }

    @Test func theFirstFormatOfTheTrustStoreOpens() async throws {
        try await withTemporaryFolder { folder in
            let id = String(repeating: "ab", count: 32)
            try write(
                #"{"format":1,"devices":[{"id":"\#(id)","name":"Küche","addresses":["[fe80::1%eth0]:61000"]}]}"#,
                to: "\(folder)/trusted.json")
            let expected = PairedDevice(
                id: try #require(PeerID(id)), name: "Küche", addresses: [try #require(Address("[fe80::1%eth0]:61000"))])
            #expect(try await FileTrustStore(folder: folder).devices() == [expected])
        }
    }

    @Test func anAddressThatCannotBeDialledDoesNotSpoilTheTrustStore() async throws {
        try await withTemporaryFolder { folder in
            let (good, bad) = (Address(.init(host: "192.0.2.1", port: 1)), Address(.init(host: "192.0.2.1", port: 0)))
            let (store, id) = (FileTrustStore(folder: folder), try #require(PeerID(String(repeating: "ab", count: 32))))
            try await store.add(PairedDevice(id: id, name: "A", addresses: [bad, good]))
            #expect(try await store.devices().map(\.addresses) == [[good]])
        }
    }

    @Test(arguments: ["", "{", #"{"format":2}"#, #"{"format":1,"devices":[{"id":"x","name":"","addresses":[]}]}"#])
    func aDamagedTrustStoreIsNamedAndNeverReplaced(contents: String) async throws {
        try await withTemporaryFolder { folder in
            let path = "\(folder)/trusted.json"
            try write(contents, to: path)
            let error = await expectError(.storage) { _ = try await Self.identity(in: folder) }
            await expectError(.storage) { try await FileTrustStore(folder: folder).update { $0 = [] } }
            #expect(error?.message.contains(path) == true)
            #expect(try read(path) == contents)
        }
    }
}
