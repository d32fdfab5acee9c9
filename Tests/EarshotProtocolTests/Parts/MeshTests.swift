import Testing

@testable import EarshotProtocol

@Suite final class MeshTests {
    private static let lowestKey = KeyID(front: .zero, back: .zero)

    private let bench = Bench()
    private let session = RandomID(high: 2, low: 0)
    private var told: [(news: Frame, to: NodeID)] = []
    private var backedUp: Set<UInt64> = []
    private lazy var introducer = Introducer(
        of: session, context: bench.context, isKeepingUp: { [unowned self] in !backedUp.contains($0.instance.low) },
        tell: { [unowned self] in told.append(($0, $1)) })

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
        #expect(told.last?.news == .roster(digest: (0...12).map(tag).reduce(0, &+), isComplete: false))
        let ask = { self.introducer.receive(known: (0...10).map(self.tag), from: Bench.node(12).id) }
        #expect(introductions(after: ask) == [[11, 12], [12, 11]])
        #expect(introductions(after: ask).isEmpty)
    }

    @Test func onlyADigestThatDiffersIsAskedAbout() {
        introductions { for number in 1...3 { add(UInt64(number)) } }
        introductions {
            introducer.receive(digest: (0...3).map(tag).reduce(0, &+), isComplete: false, from: Bench.node(1).id)
            introducer.receive(digest: 7, isComplete: false, from: Bench.node(2).id)
        }
        #expect(told.map(\.news) == [.known(tags: (1...3).map(tag))] && told.first?.to == Bench.node(2).id)
    }

    @Test func aMemberIsHeardOutOnlyWhenItSaysSoOrHasOurDigest() {
        introductions { for number in 1...2 { add(UInt64(number)) } }
        introducer.receive(digest: (0...2).map(tag).reduce(0, &+), isComplete: false, from: Bench.node(1).id)
        introducer.receive(digest: 7, isComplete: false, from: Bench.node(2).id)
        #expect(!introducer.hasHeardFromAll)
        introducer.receive(digest: 7, isComplete: true, from: Bench.node(2).id)
        #expect(introducer.hasHeardFromAll)
    }

    @Test func aNodeThatLeavesIntroducesThoseWhoHaveNotComparedYet() {
        introductions { for number in 1...9 { add(UInt64(number)) } }
        #expect(introductions { introducer.close() }.count == 2 * 8)
    }

    @Test func aMemberThatIsBackedUpIsAskedLaterAndDelaysNobody() {
        introductions { for number in 1...2 { add(UInt64(number)) } }
        backedUp = [2]
        introductions { introducer.receive(digest: 7, isComplete: false, from: Bench.node(2).id) }
        #expect(told.isEmpty)
        add(3)
        bench.pass(.milliseconds(200))
        add(4)
        bench.pass(.milliseconds(200))
        #expect(told.contains { $0.to == Bench.node(4).id })
        introductions { backedUp = [] }
        #expect(told.contains { $0.news == .known(tags: (1...4).map(tag)) && $0.to == Bench.node(2).id })
    }

    @Test func theSecondInviterWaitsWhileALargeGroupIsForming() throws {
        let settings = SessionSettings(policy: .anyone, service: "test")
        let id = bench.members.open(settings)
        bench.admission.open(id, settings)
        let known = KnownPeers(of: id, context: bench.context, members: bench.members, admission: bench.admission)
        defer { known.close() }
        let lower = (1...12).map {
            NamedNode(id: NodeID(key: Self.lowestKey, instance: .init(high: 0, low: $0)), name: "n")
        }
        try #require(lower.allSatisfy { !bench.context.isChooser(with: $0.id) })
        known.setNearby(
            lower.map { Sighting(node: $0, addresses: [Address(host: "there", port: 1)], invitesByItself: true) })
        for _ in 0..<5 {
            bench.pass(.seconds(1))
            known.joined(Bench.node(99).id)
        }
        #expect(bench.dialled().isEmpty)
        bench.pass(Timing.secondInviter)
        #expect(bench.dialled().count == Limits.automaticDials)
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
