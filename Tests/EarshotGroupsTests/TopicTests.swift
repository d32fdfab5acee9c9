import Earshot
import EarshotGroups
import EarshotLocking
import EarshotTesting
import Testing

@Suite struct TopicTests {
    private static func take(_ count: Int, from subscription: Subscription<Frame>) async throws -> [Int] {
        try await subscription.prefix(count).reduce(into: []) { $0.append($1.message.number) }
    }

    @Test(arguments: [Keeping.all, .newest]) func onlySubscribersAreSentAnything(keeping: Keeping) async throws {
        try await withSimulation { simulation in
            let all = try await simulation.members(3)
            let topics = all.map { $0.group.topic(Frame.self, keeping: keeping) }
            var subscription: Subscription? = topics[1].subscribe()
            try await topics[0].subscribers.wait { $0 == [all[1].peer] }
            try topics[0].publish(Frame(7, size: 5 << 20))
            let first = try await subscription?.first { _ in true }
            #expect(first?.message.size == 5 << 20 && first?.sender == all[0].peer)
            #expect(try #require(all[2].session.statistics(of: all[0].peer)).bytesReceived < 20_000)
            subscription = nil
            try await topics[0].subscribers.wait(until: \.isEmpty)
        }
    }

    @Test func aBurstArrivesWholeThoughItsPublisherLeavesAtOnceAndAnotherSubscriberIsDead() async throws {
        try await withSimulation { simulation in
            let all = try await simulation.members(3)
            let (topic, subscriptions) = (
                all[0].group.topic(Frame.self), all[1...].map { $0.group.topic(Frame.self).subscribe() }
            )
            try await topic.subscribers.wait { $0.count == 2 }
            all[2].host.isCutOff = true
            for number in 0..<3000 { try topic.publish(Frame(number, size: 1000)) }
            let start = simulation.clock.now
            let leaving = simulation.task { try await all[0].session.leave() }
            #expect(try await Self.take(3000, from: subscriptions[0]) == Array(0..<3000))
            #expect(start.duration(to: simulation.clock.now) < .milliseconds(200))
            let error = await #expect(throws: EarshotError.self) { try await leaving.value }
            #expect(error?.peers == [all[2].peer])
        }
    }

    @Test func aSubscriberThatFallsTooFarBehindIsToldWhereAndGoesOn() async throws {
        try await withSimulation { simulation in
            let errors = Lock<[String]>([])
            let (a, b) = (try await Member("A", in: simulation, errors: errors), try await Member("B", in: simulation))
            try await a.join(b)
            let (topic, subscription) = (a.group.topic(Frame.self), b.group.topic(Frame.self).subscribe())
            try await topic.subscribers.wait { $0.count == 1 }
            let missed = try (0..<5).map { try topic.publish(Frame($0, size: 20 << 20)) }
            #expect(missed == [[], [], [], [b.peer], [b.peer]])
            #expect(try await Self.take(3, from: subscription) == [0, 1, 2])
            let error = await #expect(throws: EarshotError.self) { try await Self.take(1, from: subscription) }
            #expect(error?.code == .incomplete && error?.message.contains("missed 2 of A") == true)
            try topic.publish(Frame(5))
            #expect(try await Self.take(1, from: subscription) == [5] && errors.withLock(\.count) == 1)
        }
    }

    @Test func whatIsOnItsWayWhenASubscriptionEndsIsNeitherLostNorKept() async throws {
        try await withSimulation { simulation in
            let all = try await simulation.members(2)
            let topics = all.map { $0.group.topic(Frame.self) }
            for first in [0, 100] {
                var subscription: Subscription? = topics[1].subscribe()
                try await topics[0].subscribers.wait { $0.count == 1 }
                for number in first..<first + 50 { try topics[0].publish(Frame(number, size: 200_000)) }
                #expect(try await subscription?.first { _ in true }?.message.number == first)
                subscription = nil
                try await all[0].session.waitUntilConfirmed()
            }
        }
    }

    @Test(arguments: [Keeping.all, .newest]) func theLastWordArrivesAndOneThatDoesNotDecodeIsPassedOver(
        keeping: Keeping
    ) async throws {
        struct Odd: Message {
            static let kind = Status.kind
            var words = String(repeating: "x", count: 50_000)
        }
        try await withSimulation { simulation in
            let all = try await simulation.members(2)
            let (topic, subscription) = (
                all[0].group.topic(Status.self, keeping: keeping),
                all[1].group.topic(Status.self, keeping: keeping).subscribe()
            )
            try await topic.subscribers.wait { $0.count == 1 }
            try all[0].group.topic(Odd.self, keeping: keeping).publish(Odd())
            try topic.publish(Status(number: 9))
            async let first = subscription.first { _ in true }
            #expect(await code { try await all[0].session.leave() } == (keeping == .all ? .unconfirmed : nil))
            #expect(try await first?.message.number == 9)
        }
    }

    @Test func aLatecomerAndASlowReaderGetTheNewest() async throws {
        try await withSimulation { simulation in
            let all = try await simulation.members(2)
            let topic = all[0].group.topic(Frame.self, keeping: .newest)
            for number in 0..<3 { try topic.publish(Frame(number)) }
            let subscription = all[1].group.topic(Frame.self, keeping: .newest).subscribe()
            #expect(try await Self.take(1, from: subscription) == [2])
            for number in 3...50 {
                try topic.publish(Frame(number, size: 200_000))
                try await simulation.pass(.milliseconds(20))
            }
            #expect(try await Self.take(1, from: subscription) == [50])
            try await all[1].session.leave()
            #expect(try await Self.take(1, from: subscription) == [])
        }
    }

    /// The simulated link has no overhead, so these figures check the pacing and are no measurement.
    @Test(arguments: [(1, 10, 12.0, 130), (30, 10, 12.0, 180), (30, 1000, 29.0, 40)])
    func framesStayFreshAndFillTheLink(delay: Int, megabits: Int, leastRate: Double, oldest: Int) async throws {
        try await withSimulation { simulation in
            let (a, b) = (try await Member("A", in: simulation), try await Member("B", in: simulation))
            simulation.setConditions(
                .init(delay: .milliseconds(delay), bitsPerSecond: megabits * 1_000_000), between: a.host, and: b.host)
            try await a.join(b)
            let (topic, ages) = (a.group.topic(Frame.self, keeping: .newest), Lock<[Duration]>([]))
            let subscription = b.group.topic(Frame.self, keeping: .newest).subscribe()
            try await topic.subscribers.wait { $0.count == 1 }
            let (start, period) = (simulation.clock.now, Duration.seconds(1) / 30)
            simulation.task {
                for try await (frame, _) in subscription {
                    ages.withLock { $0.append(start.duration(to: simulation.clock.now) - period * frame.number) }
                }
            }
            for number in 0..<300 {
                try topic.publish(Frame(number, size: 100_000))
                try await simulation.pass(period)
            }
            let sorted = ages.withLock { $0.sorted() }
            #expect(Double(sorted.count) / 10 >= leastRate)
            #expect(sorted[sorted.count / 2] < .milliseconds(oldest))
        }
    }
}
