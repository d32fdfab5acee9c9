import Earshot
import Foundation

/// One node of the soak: it joins whom it finds, and keeps traffic of every kind going until its input ends.
@main
enum EarshotSoak {
    static func main() async {
        guard CommandLine.arguments.count == 3 else { fail("Usage: earshot-soak NAME FOLDER") }
        do { try await run(name: CommandLine.arguments[1], folder: CommandLine.arguments[2]) } catch {
            fail("\(error)")
        }
    }

    private static func run(name: String, folder: String) async throws {
        let tally = Tally()
        try await withNode(service: "soak", name: name) { node in
            // Short, so that some cuts outlast it.
            let session = try node.openSession(admitting: .anyone, options: .init(gracePeriod: .seconds(10)))
            let receiver = Receiver(session: session, tally: tally, folder: "\(folder)/received")
            let receiving = Task { try await receiver.run() }
            try await session.joinNearby()
            let sender = Sender(session: session, tally: tally, folder: "\(folder)/sent")
            let gossip = Gossip(session: session, tally: tally)
            let sending = Task {
                async let _ = sender.run()
                async let _ = gossip.readCounters()
                async let _ = failing { try await gossip.readFrames() }
                await failing { try await gossip.publish() }
            }
            report("ready")
            await nextLine()
            sending.cancel()
            await sending.value
            // An earlier loss is in the tally already, and is thrown here once more.
            try? await session.waitUntilConfirmed(timeout: .seconds(20))
            report("quiet")
            await nextLine()
            try await session.leave()
            try await receiving.value
        }
        await tally.reportTotals()
    }

    private static func failing(_ work: () async throws -> Void) async {
        do { try await work() } catch is CancellationError {} catch { fail("\(error)") }
    }

    private static func nextLine() async {
        await withCheckedContinuation { continuation in
            Thread.detachNewThread {
                _ = readLine()
                continuation.resume()
            }
        }
    }
}

func report(_ event: String, _ fields: [String: Any] = [:]) {
    guard let line = try? JSONSerialization.data(withJSONObject: fields.merging(["event": event]) { $1 }) else {
        fail("Cannot report \(event).")
    }
    FileHandle.standardOutput.write(line + [UInt8(ascii: "\n")])
}

func fail(_ reason: String) -> Never {
    FileHandle.standardError.write(Data("\(reason)\n".utf8))
    exit(1)
}
