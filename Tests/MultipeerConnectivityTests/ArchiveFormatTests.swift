import MultipeerConnectivity
import Testing

/// Apps keep their peer ID across updates. Never make these fixtures again: add one for each new format.
@Suite(.timeLimit(.minutes(10))) struct ArchiveFormatTests {
    private static let fixtures = URL(filePath: #filePath).deletingLastPathComponent()
        .appending(path: "Fixtures/format-1")

    private static func expectTheFixturesPeer(in archive: Data) throws {
        let peer = try #require(try NSKeyedUnarchiver.unarchivedObject(ofClass: MCPeerID.self, from: archive))
        #expect(peer.description == "<MCPeerID: dd7626ff5d7eea7f DisplayName = Kitchen: 2>")
        // Apps compare it with other peers' to choose who invites.
        #expect(peer.hash == Int(truncatingIfNeeded: 6_734_613_171_006_270_079 as UInt64))
    }

    @Test func anArchiveOpensWhole() throws {
        try Self.expectTheFixturesPeer(in: Data(contentsOf: Self.fixtures.appending(path: "peer-id.archive")))
    }

    /// Not through `UserDefaults`, whose folder is fixed when the process starts.
    @Test func storedDefaultsOpenWhole() throws {
        let file = try Data(contentsOf: Self.fixtures.appending(path: "defaults.plist"))
        let defaults = try PropertyListDecoder().decode([String: Data].self, from: file)
        try Self.expectTheFixturesPeer(in: #require(defaults["peerID"]))
    }

    @Test func aLaterFormatIsRefused() throws {
        var archive = try Data(contentsOf: Self.fixtures.appending(path: "peer-id.archive"))
        archive[try #require(archive.range(of: Data("1:dd7626ff5d7eea7f".utf8))).lowerBound] = UInt8(ascii: "2")
        #expect(throws: (any Error).self) {
            try NSKeyedUnarchiver.unarchivedObject(ofClass: MCPeerID.self, from: archive)
        }
    }

    @Test func archivesOfOnePeerAreTheSameBytes() throws {
        let peer = makePeer("A")
        #expect(try Set((0..<200).map { _ in try archive(peer) }).count == 1)
        let lists = try (0..<200).map { _ in
            try NSKeyedArchiver.archivedData(withRootObject: [peer], requiringSecureCoding: false)
        }
        #expect(Set(lists).count == 1)
    }

    @Test func aBinaryArchiveIsWrittenAgainAsTheXMLFixture() throws {
        let binary = try Data(contentsOf: Self.fixtures.appending(path: "peer-id.archive"))
        let xml = try Data(contentsOf: Self.fixtures.appending(path: "peer-id.xml"))
        #expect(try archive(unarchivePeer(binary)) == xml)
        try Self.expectTheFixturesPeer(in: xml)
    }

    @Test(arguments: ["<a> &amp; ]]>", " a\r\n\tb ", "a\u{0}b\u{1B}", "\u{FEFF}👩‍👧\u{FFFF}"])
    func anyNameSurvivesArchiving(name: String) throws {
        let peer = makePeer(name)
        #expect(try unarchivePeer(archive(peer)) == peer)
    }
}
