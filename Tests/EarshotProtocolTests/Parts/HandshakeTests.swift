import Testing

@testable import EarshotProtocol

@Suite struct HandshakeTests {
    private let bench = Bench()
    private let radio = "ble-00aa01000000-p"

    private func dial(_ hosts: String...) -> Dial {
        let target = Target(key: Bench.node(1).id.key, addresses: hosts.map { Address(host: $0, port: 1) })
        return bench.dialler.start(.probe, to: target, service: "test", timeout: .seconds(30))
    }

    @Test func addressesAreRacedInOrderAndAWorseCarrierWaitsLonger() {
        _ = dial(radio, "first", "second")
        #expect(bench.dialled() == ["first"])
        bench.pass(.milliseconds(549))
        #expect(bench.dialled() == ["second"])
        bench.pass(.milliseconds(1))
        #expect(bench.dialled() == [radio] && bench.connections.all.map(\.id.carrier) == [.ip, .ip, .radio])
    }

    @Test func theFirstToShowTheRightPeerWinsAndTheOthersAreClosed() throws {
        let dial = dial("first", "second")
        bench.pass(.milliseconds(50))
        let second = bench.connections.all[1]
        bench.dialler.greeted(second, try bench.greet(second, as: Bench.node(1)))
        #expect(dial.winner === second && dial.peer == Bench.node(1) && bench.connections.all.count == 1)
    }

    @Test func aDialFailsWithItsMostTellingCause() throws {
        _ = dial("first", "second")
        bench.pass(.milliseconds(50))
        let all = bench.connections.all
        bench.connections.secured(all[0], key: Bench.node(2).id.key, exporter: [])
        bench.connections.closed(all[1], fault: .refused)
        for case .dropped(let connection, _, let failure) in bench.connectionEvents {
            bench.dialler.dropped(connection, failure)
        }
        guard case .failed(let failure) = try #require(bench.dialEvents.last) else { return #expect(Bool(false)) }
        #expect(failure.cause == .wrongIdentity(found: Bench.node(2).id.key) && bench.dialler.isIdle)
    }

    @Test func aStageThatRunsOutOfTimeTellsThePeerWhy() throws {
        let connection = try bench.accept(from: 1)
        connection.enter(.deciding, for: .seconds(3))
        bench.pass(.seconds(3))
        #expect(try Frame.all(in: connection.takeUnsent()) == [.refuse(.noAnswer, text: "")])
        bench.pass(Timing.linger)
        #expect(bench.connections.all.isEmpty)
    }

    @Test(arguments: ["honest", "other host", "other run", "other tag", "no tunnel"])
    func aGuestIsBelievedOnlyAsItWasIntroduced(trial: String) throws {
        let (host, tag) = (Bench.node(1).id, RandomID(high: 3, low: 4))
        let key = bench.context.crypto.key(ofGuest: tag, at: host.key)
        let address = trial == "no tunnel" ? Address(host: "direct", port: 1) : Address(.anyMember(of: .zero))
        let connection = bench.connections.dial(
            address, .init(key: key, service: "test", segmentSize: nil, host: host), within: .seconds(1))
        bench.connections.secured(connection, key: Bench.node(trial == "other host" ? 2 : 1).id.key, exporter: [])
        var hello = Frame.Hello(instance: tag, uptimeMilliseconds: 0, port: 0, name: "phone", service: "test")
        hello.guest = .init(
            tag: trial == "other tag" ? host.instance : tag, hostInstance: trial == "other run" ? tag : host.instance)
        if connection.stage == .greeting { try? bench.connections.receiveHello(.hello(hello), on: connection) }
        #expect(connection.greeting?.peer.host == (trial == "honest" ? host : nil))
        #expect(connection.greeting?.peer.id.key == (trial == "honest" ? key : nil))
    }

    @Test func onlyConsentOrAnExistingLinkLeadsToPayloads() {
        #expect(Stage.allCases.filter { $0.successors.contains(.linked) } == [.agreed, .awaitingJoin, .resuming])
    }
}
