import Earshot
import EarshotTesting
import Testing

import enum EarshotProtocol.Limits

@Suite struct ValueTests {
    private static let id = String(repeating: "0f", count: 32)

    @Test(arguments: ["", "sixteen-letters-x", "123", "-a", "a-", "a--b", "a_b", "a.b", "é", "a b", "@", "["])
    func aBadServiceTypeIsRefused(service: String) async throws {
        try await withSimulation { _ in
            _ = await expectError(.invalidArgument) { _ = try await Node.start(service: service, name: "A") }
        }
    }

    @Test(arguments: ["a", "MPC-Testing", "1a", "fifteen-letters"])
    func aGoodServiceTypeIsTakenInAnyCase(service: String) async throws {
        #expect(
            try await withSimulation { _ in try await Node.start(service: service, name: "A").service }
                == service.lowercased())
    }

    @Test(arguments: [0, 64, 2000])
    func aNameOfTheWrongLengthIsRefused(length: Int) async throws {
        let error = try await withSimulation { _ in
            await expectError(.invalidArgument) { _ = try await Device(String(repeating: "x", count: length)) }
        }
        #expect(error?.message.hasSuffix("is \(length).") == true && error?.message.count ?? .max < 200)
    }

    @Test(arguments: [
        "👩‍👩‍👧 Küche", "a.b.c.", "x=y", "e\u{301}", "\u{1B}[2J\u{202E}\0", String(repeating: "é", count: 31) + "x",
    ])
    func aValidNameArrivesByteForByte(name: String) async throws {
        try await withSimulation { _ in
            let (named, other) = (try await Device(name), try await Device("B"))
            try named.node.advertise()
            let found = try #require(await other.node.browse().peers.first { !$0.isEmpty }?.first)
            let member = try await other.session.invite(found)
            #expect(found.peer.name.utf8.elementsEqual(name.utf8) && member.name.utf8.elementsEqual(name.utf8))
        }
    }

    @Test(arguments: [
        ["": "x"], ["a=b": ""], ["é": ""], ["ES.id": "x"], ["a": "", "A": ""],
        ["a": String(repeating: "x", count: 254)],
        Dictionary(uniqueKeysWithValues: (0..<5).map { ("\($0)", String(repeating: "x", count: 200)) }),
    ])
    func badDiscoveryInfoIsRefused(info: [String: String]) async throws {
        try await withSimulation { _ in
            _ = await expectError(.invalidArgument) { try await Device("A").node.advertise(info: info) }
        }
    }

    @Test func textIsEscapedOnlyWhereItCouldDoHarm() {
        #expect(
            "a\u{1B}[2J\u{9B}\r\n\u{7F}\u{202E}\u{2066}\u{2028}".escapedForDisplay
                == #"a\u{1B}[2J\u{9B}\u{D}\n\u{7F}\u{202E}\u{2066}\u{2028}"#)
        #expect("👩‍👩‍👧\tשלום é".escapedForDisplay == "👩‍👩‍👧\tשלום é")
    }

    @Test func aNameIsMeasuredInBytesAndCutBetweenCharacters() {
        let (three, four) = (String(repeating: "👩‍👩‍👧", count: 3), String(repeating: "👩‍👩‍👧", count: 4))
        #expect(four.prefix(utf8Count: Limits.name) == three)
        #expect(["", three, four, Node.deviceName].map(Node.isValid(name:)) == [false, true, false, true])
    }

    @Test func addressesReadBackAsTyped() {
        for text in ["192.0.2.1:80", "host.local:65535", "[::1]:1", "[fe80::1%eth0]:4000"] {
            #expect(Address(text)?.description == text)
        }
        #expect(Address("fe80::1%eth0:4000")?.description == "[fe80::1%eth0]:4000")
        for text in ["", "host", ":80", "host:", "host:0", "host:65536", "host:+1", "::1:80", "[host]:80", "a b:80"] {
            #expect(Address(text) == nil, "\(text)")
        }
    }

    @Test func linksReadBackAsPrinted() {
        let text = "earshot://\(Self.id):61000/192.0.2.1,fe80::1"
        #expect(PeerLink(text)?.description == text && PeerLink(text.uppercased() + "?later=1")?.description == text)
        for bad in [
            "earshot://", "earshot://0f0f:1/192.0.2.1", "earshot://\(Self.id)/192.0.2.1",
            "earshot://\(Self.id):1/example.org", "http://\(Self.id):1/",
        ] {
            #expect(PeerLink(bad) == nil, "\(bad)")
        }
        #expect(PeerID(String(repeating: "０", count: 64)) == nil && PeerID(Self.id + "0") == nil)
    }

    @Test func aGroupKeyIsCheckedAndKeptOutOfLogs() async throws {
        let key = GroupKey()
        #expect(try GroupKey(text: "\u{FEFF} \(key.text.uppercased())\r\n") == key && key != GroupKey())
        let typo = String(key.text.dropLast()) + (key.text.last == "0" ? "1" : "0")
        for bad in ["", "correct horse battery staple", typo, String(key.text.dropLast(2))] {
            await expectError(.invalidArgument) { _ = try GroupKey(text: bad) }
        }
        var dumped = ""
        dump(key, to: &dumped)
        #expect(dumped == "- GroupKey(hidden)\n")
    }
}
