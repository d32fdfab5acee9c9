import Earshot
import EarshotGroups

/// Publishes on a topic and in a shared map, and checks what the others do there.
struct Gossip {
    private struct Frame: BinaryMessage {
        static let kind = "frame"

        let bytes: [UInt8]

        init(messageBytes: [UInt8]) { bytes = messageBytes }
        func messageBytes() -> [UInt8] { bytes }
    }

    private let topic: Topic<Frame>
    private let counters: SharedMap<UInt32>
    private let name: String
    private let tally: Tally

    init(session: Session, tally: Tally) {
        let group = Group(session)
        (topic, counters) = (group.topic(Frame.self, keeping: .newest), group.shared(UInt32.self, named: "counters"))
        (name, self.tally) = (session.node.peer.name, tally)
    }

    func publish() async throws {
        for number in UInt32(0)... {
            try topic.publish(Frame(messageBytes: Pattern.bytes(number: number, size: .random(in: 8...20_000))))
            if number.isMultiple(of: 10) { try counters.set(number, for: name) }
            guard (try? await Task.sleep(for: .milliseconds(200))) != nil else { return }
        }
    }

    /// A subscriber that joins again gets the newest again, so a number may repeat but never fall.
    func readFrames() async throws {
        var latest: [String: UInt32] = [:]
        for try await (frame, sender) in topic {
            let number = Pattern.number(of: frame.bytes)
            if latest.updateValue(number, forKey: sender.name) ?? 0 > number {
                fail("A topic went back, from \(sender).")
            }
            await tally.count("frames of a topic")
        }
    }

    func readCounters() async {
        var latest: [String: UInt32] = [:]
        for await all in counters {
            if latest.contains(where: { all[$0.key] ?? 0 < $0.value }) { fail("A shared map went back.") }
            latest = all
            await tally.count("changes of a shared map")
        }
    }
}
