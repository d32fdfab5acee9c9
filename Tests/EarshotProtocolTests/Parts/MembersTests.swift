import Testing

@testable import EarshotProtocol

@Suite struct MembersTests {
    private let bench = Bench()
    private let session: SessionID
    private let channels: [Channel]

    init() throws {
        session = bench.members.open(SessionSettings(policy: .anyone, service: "test"))
        channels = try [1, 2].map(bench.openChannel)
        for (number, channel) in zip(1..., channels) {
            bench.members.add(Bench.membership(UInt64(number), in: session), over: channel)
        }
    }

    private func send(as format: PayloadFormat) -> OperationID? {
        let queueing = bench.members.sending.sendWithReceipt(
            Payload(format: format, bytes: []), in: session, to: channels.map(\.peer))
        return if case .queued(let operation) = queueing { operation } else { nil }
    }

    @Test func aReceiptWaitsForEveryRecipientAndNamesThoseThatMissedIt() throws {
        let receipt = try #require(send(as: .text))
        try bench.members.receive(.acknowledged(taken: 1), on: channels[0])
        #expect(bench.context.operations.outcome(of: receipt) == nil)
        bench.channels.end(channels[1], .lost, isOurDoing: false)
        bench.members.handle(.ended, of: channels[1])
        #expect(
            bench.context.operations.outcome(of: receipt) == .missed([Failure(.unconfirmed(1), peer: channels[1].peer)])
        )
        #expect(bench.members.peers(in: session) == [channels[0].peer] && bench.members.losses(in: session).isEmpty)
    }

    @Test func aKindThatIsHeldBackIsPassedByOthersAndKeepsItsOrder() throws {
        try bench.members.receive(.filter(KindFilter(isAllowList: false, kinds: ["a", "b"])), on: channels[0])
        for format in [.typed(kind: "a"), .typed(kind: "b"), .text, .typed(kind: "a")] as [PayloadFormat] {
            _ = send(as: format)
        }
        #expect(try bench.output(of: channels[0]) == [.message(.text, [])])
        try bench.members.receive(.filter(.all), on: channels[0])
        #expect(try bench.output(of: channels[0]) == ["a", "b", "a"].map { .message(.typed(kind: $0), []) })
    }

    @Test func aLinkThatIsLeftOverEndsBeforeItsPeerJoinsAgain() throws {
        bench.members.add(Bench.membership(1, in: session), over: try bench.openChannel(to: 1))
        let (peer, notices) = (channels[0].peer, Array(AnyIterator { bench.members.nextNotice(in: session) }))
        let lost = Departure(reason: .lost, text: "", isOurDoing: false, unconfirmed: 0)
        #expect(notices.suffix(2) == [.left(peer, lost), .joined(peer)] && bench.channels.all.count == 2)
    }
}
