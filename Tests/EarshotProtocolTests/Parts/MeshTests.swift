import Testing

@testable import EarshotProtocol

@Suite final class MeshTests {
    private let bench = Bench()
    private let session = RandomID(high: 2, low: 0)
    private var told: [(news: Frame, to: NodeID)] = []
    private lazy var introducer = Introducer(of: session, context: bench.context, isKeepingUp: { _ in true }) {
        [unowned self] in told.append(($0, $1))
    }

    /// Gives the introductions that this causes, as who is told of whom.
    @discardableResult
    private func introductions(after change: () -> Void) -> [[UInt64]] {
        told = []
        change()
        bench.pass(.seconds(2))
        return told.compactMap {
            if case .introduce(let news) = $0 { [$1.instance.low, news.node.id.instance.low] } else { nil }
        }
    }

    private func add(_ number: UInt64, isByHand: Bool = false, additions: Additions = .known) {
        introducer.joined(Bench.membership(number, in: session, isByHand: isByHand, additions: additions), at: [])
    }

    private func tag(_ number: UInt64) -> UInt64 {
        bench.context.crypto.tag(of: Bench.node(number).id, in: RandomID(high: 2, low: number))
    }

    @Test func onlyWhatMayBeNewsIsToldAtOnce() {
        #expect(introductions { for number in 1...8 { add(UInt64(number)) } }.count == 8 * 7)
        #expect(introductions { add(9) }.isEmpty)
        #expect(introductions { add(10, isByHand: true) }.count == 2 * 9)
        #expect(introductions { add(11, additions: []) }.count == 2 * 10)
        #expect(introductions { add(12) } == [[11, 12], [12, 11]])
    }

    @Test func aMemberIsToldWhomItLacksOnceAndThatOneIsToldOfIt() {
        introductions { for number in 1...12 { add(UInt64(number)) } }
        #expect(told.last?.news == .roster(digest: (0...12).map(tag).reduce(0, &+)))
        let ask = { self.introducer.receive(known: (0...10).map(self.tag), from: Bench.node(12).id) }
        #expect(introductions(after: ask) == [[11, 12], [12, 11]])
        #expect(introductions(after: ask).isEmpty)
    }

    @Test func onlyADigestThatDiffersIsAskedAbout() {
        introductions { for number in 1...3 { add(UInt64(number)) } }
        introductions {
            introducer.receive(digest: (0...3).map(tag).reduce(0, &+), from: Bench.node(1).id)
            introducer.receive(digest: 7, from: Bench.node(2).id)
        }
        #expect(told.map(\.news) == [.known(tags: (1...3).map(tag))] && told.first?.to == Bench.node(2).id)
    }

    @Test func aKnownPeerIsDialledWhileThereAreGroundsAndThenForgotten() {
        let settings = SessionSettings(policy: .anyone, service: "test")
        let id = bench.members.open(settings)
        bench.admission.open(id, settings)
        let known = KnownPeers(of: id, context: bench.context, members: bench.members, admission: bench.admission)
        defer { known.close() }
        known.receive(
            .init(node: Bench.node(1), session: session, addresses: [Address(host: "there", port: 1)]),
            from: Bench.node(2))
        bench.pass(.zero)
        #expect(bench.dialled() == ["there"] && known.absent == ([Bench.node(1)], true))
        known.left(Bench.node(2), Departure(reason: .left, text: "", isOurDoing: false, unconfirmed: 0))
        bench.pass(Timing.orphanedIntroduction - .seconds(1))
        #expect(known.absent.peers.count == 1)
        bench.pass(.seconds(1))
        #expect(known.absent.peers.isEmpty)
    }
}
