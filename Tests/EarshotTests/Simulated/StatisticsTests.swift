import Earshot
import EarshotTesting
import Testing

@Suite struct StatisticsTests {
    @Test func theRoundTripIsKnownAtOnceAndFollowsTheNetwork() async throws {
        try await withSimulation { simulation in
            simulation.latency = .milliseconds(10)
            let (first, second) = try await linkedPair()
            for latency in [Duration.milliseconds(10), .milliseconds(80)] {
                for (device, other) in [(first, second), (second, first)] {
                    let roundTrip = try #require(device.session.statistics(of: other.peer)?.roundTrip)
                    #expect((latency * 2...latency * 2.3).contains(roundTrip))
                }
                simulation.latency = .milliseconds(80)
                try await simulation.pass(.seconds(5))
            }
            #expect(first.session.statistics(of: first.peer) == nil)
        }
    }

    @Test func bytesAreQueuedOrInFlightUntilTheyArrive() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            simulation.host(of: receiver).isCutOff = true
            for number in 0..<20 { try sender.session.sendWithReceipt(Note.large(number)) }
            try await simulation.pass(.seconds(1))
            let stuck = try #require(sender.session.statistics(of: receiver.peer))
            #expect(stuck.bytesQueued > 0 && stuck.bytesInFlight > 0 && stuck.messagesUnconfirmed == 20)
            #expect((2_000_000..<2_010_000).contains(stuck.bytesQueued + stuck.bytesInFlight))

            simulation.host(of: receiver).isCutOff = false
            simulation.host(of: sender).changeAddress()
            _ = try await receiver.take(20, of: Note.self)
            try await sender.session.waitUntilConfirmed()
            let done = try #require(sender.session.statistics(of: receiver.peer))
            #expect(done.bytesQueued == 0 && done.messagesUnconfirmed == 0 && done.reconnections >= 1)
            #expect((2_000_000..<2_010_000).contains(done.bytesSent) && done.path == .network)
        }
    }

    @Test func ratesAreThoseOfTheLastHeartbeat() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            let reading = simulation.task { try await receiver.take(60, of: Note.self) }
            for number in 0..<60 {
                try await sender.session.send(Note.large(number))
                try await simulation.pass(.milliseconds(100))
            }
            let rates = [
                sender.session.statistics(of: receiver.peer)?.sendRate,
                receiver.session.statistics(of: sender.peer)?.receiveRate,
            ]
            #expect(rates.allSatisfy { (900_000...1_100_000).contains($0 ?? 0) })
            _ = try await reading.value
            try await simulation.pass(.seconds(4))
            #expect(sender.session.statistics(of: receiver.peer)?.sendRate == 0)
        }
    }

    @Test func everyDatagramIsReceivedLostOrDropped() async throws {
        try await withSimulation { simulation in
            let (sender, receiver) = try await linkedPair()
            simulation.packetLoss = 0.1
            for _ in 0..<2000 {
                try sender.session.sendDatagram([UInt8](repeating: 0, count: 1000))
                try await simulation.pass(.milliseconds(2))
            }
            simulation.packetLoss = 0
            try await simulation.pass(.seconds(10))
            await receiver.node.suspend()
            await sender.wait(until: receiver, is: .interrupted)
            try sender.session.sendDatagram("dropped")
            let here = try #require(sender.session.statistics(of: receiver.peer))
            let there = try #require(receiver.session.statistics(of: sender.peer))
            #expect(here.datagramsSent + here.datagramsDropped == 2001 && here.datagramsDropped >= 1)
            #expect(here.datagramsLost == here.datagramsSent - there.datagramsReceived && here.datagramsLost > 100)
            #expect(there.datagramsReceived - there.datagramsUnread == (1 << 20) / 1064)
        }
    }
}
