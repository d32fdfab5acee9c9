import EarshotProtocol
import Synchronization

/// Small messages that one loop takes without the lock. Whoever takes the lock next ends the loan, and confirms those taken.
///
/// Unchecked because only that loop reads the messages. Other threads touch only the count.
final class MessageLoan: @unchecked Sendable {
    let session: SessionID
    let sender: Peer
    private let count: Int
    private var preview: MessagePreview
    private let taken = Atomic(0)

    init(_ preview: MessagePreview, in session: SessionID) {
        (self.preview, self.session, count, sender) = (preview, session, preview.count, Peer(preview.sender))
    }

    /// The next message, which is the loop's only once ``claim()`` says so. After a nil or a no, ask the core again.
    func peek() -> Payload? { taken.load(ordering: .relaxed) < count ? preview.next() : nil }

    func claim() -> Bool { taken.wrappingAdd(1, ordering: .acquiringAndReleasing).oldValue < count }

    func take() -> ReceivedMessage? {
        guard let payload = peek(), claim() else { return nil }
        return ReceivedMessage(sender: sender, payload: payload)
    }

    /// Gives how many were claimed.
    func end() -> Int { min(count, taken.exchange(count, ordering: .acquiringAndReleasing)) }
}
