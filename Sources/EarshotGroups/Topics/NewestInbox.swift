import Earshot
import EarshotLocking

/// Each publisher's latest message, until the app takes it. Publishers take turns.
final class NewestInbox: Sendable {
    /// Those of members that have left would otherwise pile up for an app that does not read.
    private static let mostPublishers = 1024

    private let waiting = Lock<[(sender: Peer, bytes: [UInt8])]>([])
    private let arrivals = Signal()

    func put(_ bytes: [UInt8], from sender: Peer) {
        waiting.withLock { waiting in
            if let index = waiting.firstIndex(where: { $0.sender == sender }) {
                waiting[index].bytes = bytes
                return
            }
            if waiting.count == Self.mostPublishers { waiting.removeFirst() }
            waiting.append((sender, bytes))
        }
        arrivals.raise()
    }

    func end() { arrivals.end() }

    func next<Value: Message>(as type: Value.Type, undecodable: () -> Void) async throws -> (
        message: Value, sender: Peer
    )? {
        try Task.checkCancellation()
        for await _ in arrivals.changes() {
            while let (sender, bytes) = waiting.withLock({ $0.isEmpty ? nil : $0.removeFirst() }) {
                if let value = try? Value.decoded(from: bytes) { return (value, sender) }
                undecodable()
            }
        }
        try Task.checkCancellation()
        return nil
    }
}
