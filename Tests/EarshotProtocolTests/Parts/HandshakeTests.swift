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

    @Test func onlyConsentOrAnExistingLinkLeadsToPayloads() {
        #expect(Stage.allCases.filter { $0.successors.contains(.linked) } == [.agreed, .awaitingJoin, .resuming])
    }
}
