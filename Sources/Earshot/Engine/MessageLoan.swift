import EarshotProtocol
import Synchronization

/// Small messages that one loop takes without the lock. Whoever takes the lock next ends the loan, and confirms those taken.
///
/// Unchecked because only that loop reads the messages. Other threads touch only the count.
@usableFromInline
final class MessageLoan: @unchecked Sendable {
    let session: SessionID
    private let sender: Peer
    private let count: Int
    private var preview: MessagePreview
    private let taken = Atomic(0)

    init(_ preview: MessagePreview, in session: SessionID) {
        (self.preview, self.session, count, sender) = (preview, session, preview.count, Peer(preview.sender))
    }

    func take() -> ReceivedMessage? {
        guard let payload = peek(), let sender = claim() else { return nil }
        return ReceivedMessage(sender: sender, payload: payload)
    }

    /// The bytes of the next message, which is the loop's only once ``claim()`` says so. After a nil, ask the core again.
    @usableFromInline
    func peekAtBytes() -> [UInt8]? { peek()?.bytes }

    /// Gives the sender, or nil if the loan has ended.
    @usableFromInline
    func claim() -> Peer? { taken.wrappingAdd(1, ordering: .acquiringAndReleasing).oldValue < count ? sender : nil }

    private func peek() -> Payload? { taken.load(ordering: .relaxed) < count ? preview.next() : nil }

    /// Gives how many were claimed.
    func end() -> Int { min(count, taken.exchange(count, ordering: .acquiringAndReleasing)) }
}
