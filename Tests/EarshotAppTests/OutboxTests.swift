import Earshot
import EarshotTesting
import Foundation
import Testing

@testable import EarshotApp

/// The whole model, in the simulator.
@Suite(.timeLimit(.minutes(10)))
struct OutboxTests {
    @MainActor private func pairedApps(in simulation: Simulation) async throws -> (laptop: App, board: App) {
        let (laptop, board) = (try await App("laptop", in: simulation), try await App("board", in: simulation))
        try await laptop.pair(with: board)
        return (laptop, board)
    }

    @Test func textsAndFilesWaitThroughRestartsOfBothSidesAndArriveInOrder() async throws {
        try await simulating { simulation in
            let (laptop, board) = try await pairedApps(in: simulation)
            await board.stop()
            for text in ["one", "two\nlines", "three"] { try laptop.messenger.send(text, to: .device(board.id)) }
            try await laptop.messenger.send([laptop.write("contents", named: "note")], to: .device(board.id))
            try await simulation.clock.sleep(for: .seconds(3600))
            await laptop.stop()
            try await laptop.start()
            #expect(try laptop.entries(with: board).map(\.status) == [.queued, .queued, .queued, .queued])

            try await board.start()
            await laptop.wait { $0.outbox.jobs.isEmpty }
            #expect(try laptop.entries(with: board).map(\.status) == [.delivered, .delivered, .delivered, .delivered])
            #expect(
                try board.entries(with: laptop).filter { $0.transfer == nil }.map(\.text) == [
                    "one", "two\nlines", "three",
                ])
            #expect(try FileManager.default.contentsOfDirectory(atPath: board.inbox) == ["note"])
            #expect(try storedJobs(in: laptop.home).isEmpty)
        }
    }

    @Test(arguments: UInt64(1)...4) func twoDevicesWithManyJobsForEachOtherDeliverThemAll(seed: UInt64) async throws {
        try await simulating(seed: seed) { simulation in
            let (laptop, board) = try await pairedApps(in: simulation)
            simulation.latency = .milliseconds(5)
            let names = ["a", "b", "c", "d", "e", "f"]
            board.host.isCutOff = true
            for (sender, receiver) in [(laptop, board), (board, laptop)] {
                for name in names {
                    try sender.messenger.send(name, to: .device(receiver.id))
                    try await sender.messenger.send([sender.write(name, named: name)], to: .device(receiver.id))
                }
                await sender.stop()
            }
            board.host.isCutOff = false
            for app in [laptop, board] { try await app.start() }
            for app in [laptop, board] { await app.wait { $0.outbox.jobs.allSatisfy { $0.state == .failed } } }
            for (app, other) in [(laptop, board), (board, laptop)] {
                #expect(app.messenger.outbox.jobs.map(\.problem) == [])
                #expect(try FileManager.default.contentsOfDirectory(atPath: app.inbox).sorted() == names)
                #expect(
                    try app.entries(with: other).filter { $0.direction == .incoming && $0.transfer == nil }.map(\.text)
                        == names)
            }
        }
    }

    @Test func everyJobOfADeviceThatIsAwaySaysSoAndKeepsOneEntry() async throws {
        try await simulating { simulation in
            let (laptop, board) = try await pairedApps(in: simulation)
            await board.stop()
            for text in ["one", "two"] { try laptop.messenger.send(text, to: .device(board.id)) }
            await laptop.wait { $0.outbox.jobs.allSatisfy { $0.problem == "board is not in reach." } }
            try laptop.messenger.timeline.clear()
            for _ in 1...2 {
                await laptop.stop()
                try await laptop.start()
            }
            #expect(try laptop.entries(with: board).map(\.text) == ["one", "two"])
        }
    }

    @Test func cancellingATextThatHasGoneOutSaysThatItMayArrive() async throws {
        try await simulating { simulation in
            let (laptop, board) = try await pairedApps(in: simulation)
            try await laptop.messenger.chat.invite(board.messenger.node.link, timeout: .seconds(30))
            board.host.isCutOff = true
            let job = try laptop.messenger.outbox.add(.text("oops"), for: board.id)
            await laptop.wait { $0.outbox.jobs.first?.state == .sending }
            try laptop.messenger.outbox.cancel(job.id)
            await laptop.wait { $0.outbox.jobs.isEmpty }
            #expect(try laptop.entries(with: board).first?.problem?.contains("may arrive") == true)
        }
    }

    /// As after a crash between the confirmation and the sender's note of it.
    @Test(arguments: [true, false], [true, false])
    func aJobThatIsSentAgainArrivesOnce(keepsHistory: Bool, isInChat: Bool) async throws {
        try await simulating { simulation in
            let (laptop, board) = try await pairedApps(in: simulation)
            try board.messenger.timeline.keepHistory(keepsHistory)
            await laptop.waitToSee(board)
            let path = try laptop.write("contents", named: "note")
            let files = Job.Content.files([path], try await laptop.messenger.node.selectFiles([path]).summary)
            let jobs = try [.text("hello"), files].map { try laptop.messenger.outbox.add($0, for: board.id) }
            await laptop.wait { $0.outbox.jobs.isEmpty }
            for app in [laptop, board] { await app.stop() }
            for job in jobs { try JobStore(home: laptop.home).save(job) }

            try await laptop.start()
            try await board.start()
            if isInChat { try await board.messenger.chat.invite(laptop.messenger.node.link, timeout: .seconds(30)) }
            await laptop.wait { $0.outbox.jobs.isEmpty }
            let arrivals = board.updates.compactMap { if case .entry(let entry) = $0 { entry } else { nil } }
            #expect(arrivals.count { $0.direction == .incoming && $0.status == .delivered } == 2)
            #expect(try FileManager.default.contentsOfDirectory(atPath: board.inbox) == ["note"])
        }
    }

    @Test(arguments: UInt64(1)...6) func everyTextArrivesOnceThroughCutsAndRestarts(seed: UInt64) async throws {
        try await simulating(seed: seed) { simulation in
            let (laptop, board) = try await pairedApps(in: simulation)
            simulation.latency = .milliseconds(20)
            if seed.isMultiple(of: 2) {
                try await laptop.messenger.chat.invite(board.messenger.node.link, timeout: .seconds(30))
            }
            let texts = (1...12).map(String.init)
            for (step, text) in zip(seed..., texts) {
                try laptop.messenger.send(text, to: .device(board.id))
                // Each fault comes at another moment of an attempt.
                try await simulation.clock.sleep(for: .milliseconds(step * 37 % 400))
                let victim = step % 3 == 0 ? laptop : board
                victim.host.isCutOff = true
                if step % 3 == 2 { try await simulation.clock.sleep(for: .seconds(300)) } else { await victim.stop() }
                victim.host.isCutOff = false
                if step % 3 != 2 { try await victim.start() }
            }
            await laptop.wait { $0.outbox.jobs.isEmpty }
            #expect(try board.entries(with: laptop).map(\.text) == texts)
            #expect(try laptop.entries(with: board).allSatisfy { $0.status == .delivered })
        }
    }

    @Test func aJobFailsWithItsCauseAndCanBeRetriedOrCancelled() async throws {
        try await simulating { simulation in
            let (laptop, board) = try await pairedApps(in: simulation)
            await board.stop()
            let path = try laptop.write("contents", named: "note")
            try await laptop.messenger.send([path], to: .device(board.id))
            try laptop.messenger.send("never mind", to: .device(board.id))
            try laptop.messenger.outbox.cancel(laptop.messenger.outbox.jobs[1].id)
            await laptop.wait { $0.outbox.jobs.count == 1 }
            try FileManager.default.removeItem(atPath: path)
            try await board.start()
            await laptop.wait { $0.outbox.jobs.first?.state == .failed }
            #expect(laptop.messenger.outbox.jobs.first?.problem?.contains("note") == true)

            _ = try laptop.write("again", named: "note")
            try laptop.messenger.outbox.retry(laptop.messenger.outbox.jobs[0].id)
            await laptop.wait { $0.outbox.jobs.isEmpty }
            #expect(try laptop.entries(with: board).map(\.status) == [.delivered, .cancelled])
            #expect(try board.entries(with: laptop).map(\.text) == [""])
        }
    }

    @Test func nothingWaitsForADeviceThatWasForgotten() async throws {
        try await simulating { simulation in
            let (laptop, board) = try await pairedApps(in: simulation)
            await board.stop()
            try laptop.messenger.send("secret", to: .device(board.id))
            try await laptop.messenger.node.forget(board.id)
            try await board.start()
            await laptop.wait { $0.outbox.jobs.first?.state == .failed }
            try await simulation.clock.sleep(for: .seconds(600))
            #expect(try board.entries(with: laptop).isEmpty)
        }
    }

    @Test func aHiddenDeviceGetsItsJobsAndStaysHiddenAfterARestart() async throws {
        try await simulating { simulation in
            let (laptop, board) = try await pairedApps(in: simulation)
            await laptop.waitToSee(board)
            try laptop.messenger.send("first", to: .device(board.id))
            await laptop.wait { $0.outbox.jobs.isEmpty }
            try board.messenger.neighbours.setVisible(false)
            await board.stop()
            try laptop.messenger.send("second", to: .device(board.id))
            try await simulation.clock.sleep(for: .seconds(600))
            try await board.start()
            #expect(!board.messenger.overview.isVisible)
            await laptop.wait { $0.outbox.jobs.isEmpty }
            #expect(try board.entries(with: laptop).map(\.text) == ["first", "second"])
        }
    }

    @Test func strangersChatOnceTheQuestionIsAnswered() async throws {
        try await simulating { simulation in
            let (one, other) = (
                try await App("one", in: simulation, isService: false), try await App("other", in: simulation)
            )
            await one.waitToSee(other)
            #expect(throws: AppError.self) { try one.messenger.send("too early", to: .device(other.id)) }
            try one.messenger.chat.invite(other.id)
            await other.wait { !$0.questions.prompts.isEmpty }
            try other.messenger.questions.answer(other.messenger.questions.prompts[0].id, isYes: true)
            await one.wait { !$0.chat.members.isEmpty }
            try one.messenger.send("hello", to: nil)
            await one.wait { $0.timeline.underWay.isEmpty }
            #expect(try other.entries(with: one).map(\.text) == ["hello"])
        }
    }
}
