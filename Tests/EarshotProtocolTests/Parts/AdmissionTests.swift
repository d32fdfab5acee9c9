import Testing

@testable import EarshotProtocol

@Suite struct AdmissionTests {
    private let bench = Bench()
    private let newcomer = Bench.node(1)
    private let introducer = Bench.node(2)

    private func open(_ policy: Policy) -> SessionID {
        let settings = SessionSettings(policy: policy, service: "test")
        let session = bench.members.open(settings)
        bench.admission.open(session, settings)
        return session
    }

    private func approach(_ peer: NamedNode, for session: SessionID) -> Admission.Approach {
        let target = Target(
            key: peer.id.key, instance: peer.id.instance, addresses: [Address(host: peer.name, port: 1)])
        return bench.admission.approach(peer, at: target, introducedTo: nil, for: session)
    }

    @Test(arguments: [
        (Policy.anyone, Stage.agreed), (.paired, .closing), (.invited, .closing), (.invitedOrIntroduced, .agreed),
        (.asking(includingIntroduced: true), .deciding), (.asking(includingIntroduced: false), .agreed),
        (.groupKey([1]), .closing),
    ])
    func anIntroducedPeerGetsAsFarAsThePolicyAllows(policy: Policy, stage: Stage) throws {
        let (session, connection) = (open(policy), try bench.accept(from: 1))
        var invite = Puppet.invite
        invite.introducedTo = session
        try bench.admission.receive(.invite(invite), from: connection.greeting!, on: connection)
        #expect(policy == .anyone || connection.stage != .agreed, "Its own claim is no introduction.")
        bench.admission.setIntroducer(of: newcomer.id, to: introducer, in: session)
        #expect(connection.stage == stage)
    }

    @Test(arguments: [true, false]) func aSessionDialsByItselfOnlyAfterTheAppsYes(isYes: Bool) throws {
        let session = open(.asking(includingIntroduced: true))
        #expect(approach(newcomer, for: session) == .notNow && approach(newcomer, for: session) == .notNow)
        let decisions = bench.admission.pendingDecisions
        try #require(decisions.map(\.kind) == [.nearby] && bench.dialled().isEmpty)
        if isYes {
            _ = bench.admission.accept(decisions[0].id, into: nil)
        } else {
            bench.admission.decline(decisions[0].id, text: "")
        }
        #expect(
            approach(newcomer, for: session) == (isYes ? .dialling : .notNow)
                && bench.admission.pendingDecisions.isEmpty)
    }

    @Test func onlyAFewDialsRunAtOnce() {
        let session = open(.anyone)
        let results = (1...9).map { approach(Bench.node($0), for: session) }
        #expect(results == Array(repeating: .dialling, count: 8) + [.tooManyDials])
    }
}
