import Testing

@testable import EarshotProtocol

@Suite struct ChannelTests {
    private let bench = Bench()

    @Test func whatIsUnacknowledgedIsSentAgainOnTheNextConnection() throws {
        let channel = try bench.openChannel(to: 1)
        let messages = [Frame.message(.text, [1]), .message(.text, [2])]
        for (byte, message) in zip([1, 2] as [UInt8], messages) {
            #expect(channel.offer(Payload(format: .text, bytes: [byte])))
            #expect(try bench.output(of: channel) == [message])
        }
        let received = UInt64(messages[0].encoded.count)
        try bench.channels.receiveResume(
            of: channel.id, received: received, from: channel.peer.id, on: bench.accept(from: 1))
        #expect(
            try bench.output(of: channel) == [
                .resume(link: channel.id, received: 0), .attach(number: 1, position: received), .acknowledge(.init()),
                messages[1],
            ])
        #expect(bench.channelEvents == [.attached] && bench.connections.all.count == 1)
    }

    @Test func silenceInterruptsAndThenEndsIt() throws {
        let channel = try bench.openChannel(to: 1)
        bench.pass(.milliseconds(4999))
        #expect(bench.channelEvents.isEmpty)
        bench.pass(.milliseconds(1))
        #expect(bench.channelEvents == [.interrupted] && bench.dialled() == ["host1"])
        bench.pass(.seconds(20))
        #expect(bench.channelEvents == [.interrupted, .ended] && channel.ending?.reason == .lost)
    }

    @Test func healthyChannelsShareOneAlarm() throws {
        let channels = try (1...50).map { number in
            bench.pass(.milliseconds(7))
            return try bench.openChannel(to: UInt64(number))
        }
        var wakeUps = 0
        while let next = bench.context.deadlines.next, next < .seconds(60) {
            bench.pass(next - bench.context.now)
            channels.forEach(bench.channels.heard)
            // The connections' alarms for their handshakes ring once more, in vain.
            if next > .seconds(15) { wakeUps += 1 }
        }
        #expect(wakeUps == 30 && bench.channelEvents.isEmpty)
    }

    @Test func aReportThatCannotBeTrueChangesNothing() throws {
        let channel = try bench.openChannel(to: 1)
        bench.pass(Timing.heartbeat)
        for (echo, delay) in [(UInt64.max, UInt64(0)), (1, .max), (0, 0)] {
            let lie = Frame.Report(stamp: .max, echo: echo, delay: delay, datagramsSent: .max, datagramsMissing: .max)
            _ = try bench.receive(.report(lie), on: channel)
        }
        #expect(channel.meter.roundTrip == nil && channel.meter.datagramsLost == 0)
    }
}
