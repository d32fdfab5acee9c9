import Earshot
import EarshotFoundation
import EarshotTesting
import Testing

private struct Picture: BinaryMessage, Equatable {
    struct Empty: Error {}

    static let kind = "picture"
    var jpeg: [UInt8]

    init(_ jpeg: [UInt8]) { self.jpeg = jpeg }
    init(messageBytes: [UInt8]) throws {
        guard !messageBytes.isEmpty else { throw Empty() }
        jpeg = messageBytes
    }
    func messageBytes() -> [UInt8] { jpeg }
}

private struct Blink: Request {
    static let kind = "blink"
    var times: Int
}

@Suite struct AppNeedsTests {
    @Test func aBinaryMessageTravelsAsItsOwnBytes() async throws {
        try await withSimulation { _ in
            let (a, b) = try await linkedPair()
            try await a.session.send(Picture([0xFF, 0xD8]))
            for try await case .message(let message) in b.session.events {
                #expect(
                    try message.bytes == [0xFF, 0xD8] && message.decode(as: Picture.self) == Picture([0xFF, 0xD8]))
                break
            }
            for number in 1...100 as ClosedRange<UInt8> { try await a.session.send(Picture([number])) }
            #expect(try await b.take(100, of: Picture.self) == (1...100).map { Picture([$0]) })
            #expect(
                try JSONDecoder().decode([Picture].self, from: JSONEncoder().encode([Picture([7])])) == [Picture([7])])
            try await a.session.send(Picture([]))
            async let none = b.take(1, of: Picture.self)
            #expect(try await a.next(1).first?.hasPrefix("B protocolViolation") == true)
            try await b.session.leave()
            #expect(try await none.isEmpty)
        }
    }

    @Test func aSendThatNeverWaitsSkipsOnlyWhatHasNoRoom() async throws {
        try await withSimulation { _ in
            let (a, b) = try await linkedPair()
            let taken = try (0..<20).filter { try a.session.trySend(Note.large($0), to: b.peer) }
            #expect(taken == Array(0..<10))
            #expect(try await b.take(10, of: Note.self).map(\.number) == taken)
            try await a.session.waitUntilConfirmed()
            #expect(try (0..<2).map { _ in try a.session.trySend(pattern(2 << 20), to: b.peer) } == [true, false])
            #expect(try await b.next(1) == ["A: \(2 << 20) bytes"])
            await expectError(.notMember) { _ = try a.session.trySend("", to: a.peer) }
        }
    }

    @Test func aRequestNeedsNoReply() async throws {
        try await withSimulation { _ in
            let ((a, b), blinks) = (try await linkedPair(), Tally<Int>())
            b.session.handle(Blink.self) { command, _ in await blinks.add(command.times) }
            try await a.session.request(Blink(times: 3), to: b.peer)
            #expect(await blinks.elements == [3])
            try await b.session.leave()
        }
    }

    @Test func aPeerIsInvitedAgainWhereItWasOrWhereItIsFound() async throws {
        try await withSimulation { simulation in
            let (a, b) = try await linkedPair()
            let stored = try JSONDecoder().decode(Peer.self, from: JSONEncoder().encode(b.peer))
            #expect(stored == b.peer && stored.name == "B")
            a.session.disconnect(stored)
            await b.waitForMembers(0)
            #expect(try await a.session.invite(stored) == b.peer)
            let stranger = try await Device("C")
            await expectError(.unreachable) { try await stranger.session.invite(stored, timeout: .seconds(3)) }
            try b.node.advertise()
            #expect(try await stranger.session.invite(stored) == b.peer)
        }
    }

    @Test(arguments: [true, false]) func theLatestRunOfADeviceIsItsOneMember(isFirstAlive: Bool) async throws {
        try await withSimulation { simulation in
            var options = Session.Options(memberLimit: 1)
            options.hasOneMemberPerDevice = true
            let (dashboard, board) = (try await Device("Dashboard", options), simulation.makeHost())
            let first = try await board.run { try await Device("First", .init(topology: .star), home: .standard) }
            try await first.invite(dashboard)
            try await simulation.pass(.seconds(1))
            if !isFirstAlive { await first.node.suspend() }
            let second = try await board.run { try await Device("Second", .init(topology: .star), home: .standard) }
            try await second.invite(dashboard)
            try await simulation.pass(.seconds(1))
            if isFirstAlive {
                await first.waitForMembers(0)
                await expectError(.alreadyMember) { try await first.invite(dashboard) }
            }
            let history = try await dashboard.history().filter { !$0.hasSuffix("interrupted") }
            #expect(history == ["First joined", "First replaced here", "Second joined"])
        }
    }

    @Test func aMemberOfTwoRoomsDoesNotMergeThem() async throws {
        try await withSimulation { simulation in
            var all: [Device] = []
            for name in ["red", "red", "blue", "blue", "both"] {
                let device = try await Device(name)
                if name != "both" { try device.node.advertise(info: ["room": name]) }
                try await device.session.joinNearby(matching: name == "both" ? [:] : ["room": name])
                all.append(device)
            }
            try await simulation.pass(.seconds(60))
            #expect(all.map(\.memberNames.count) == [2, 2, 2, 2, 4] && all[0].memberNames == ["both", "red"])
            #expect(try await all[0].history().sorted() == ["both joined", "red joined"])
        }
    }

    @Test func thoseWhoLookForOneHostAndWhomAMemberInvitesAreStillIntroduced() async throws {
        try await withSimulation { _ in
            let (host, friend) = (try await Device("Host"), try await Device("Friend"))
            let players = [try await Device("One"), try await Device("Two")]
            try host.node.advertise(info: ["role": "host"])
            for player in players {
                try player.node.advertise(info: ["role": "player"])
                try await player.session.joinNearby(matching: ["role": "host"])
            }
            try await friend.invite(host)
            for device in players + [friend] { await device.waitForMembers(3) }
            #expect(players[0].memberNames == ["Friend", "Host", "Two"])
        }
    }

    @Test func aProtocolsStreamsGoOnlyToItsTaker() async throws {
        try await withSimulation { _ in
            let (a, b) = try await linkedPair()
            let (general, mine) = (b.session.incomingStreams(), b.session.incomingStreams(ofProtocol: "mine"))
            await expectError(.notListening) {
                _ = try await a.session.openStream(ofProtocol: "other", to: b.peer).read()
            }
            let opened = [
                try await a.session.openStream(ofProtocol: "mine", to: b.peer),
                try await a.session.openStream(named: "mine", to: b.peer),
            ]
            for (index, stream) in opened.enumerated() { #expect(try stream.writeWhatFits([UInt8(index)]) == 1) }
            #expect(try await general.first { _ in true }?.read() == [1])
            #expect(try await mine.first { _ in true }?.read() == [0])
        }
    }
}
