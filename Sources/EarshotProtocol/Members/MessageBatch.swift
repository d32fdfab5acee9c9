/// Gathers a flood of small messages for one member, without the core.
///
/// The core opens it with the room that the member has. It must be handed back before the core does anything else, and a write
/// is due whenever it is open, so nothing can tell that its messages came late.
package struct MessageBatch {
    private static let mostBytes = Limits.chunk / 2

    private(set) var member: Member?
    private var session = SessionID.zero
    private var recipient = NodeID(key: KeyID(front: .zero, back: .zero), instance: .zero)
    private var format = PayloadFormat.bytes
    /// The charge that it may have.
    private var room = 0
    private(set) var frames: [UInt8] = []
    private(set) var count = 0
    private(set) var charge = 0

    package init() {}

    package var isOpen: Bool { room > 0 }

    /// If it says no, it has done nothing.
    package mutating func add(_ payload: Payload, in session: SessionID, to recipient: NodeID) -> Bool {
        let size = payload.bytes.count
        guard size <= MessageRun.largestBody, charge + Window.charge(size: size) <= room, frames.count < Self.mostBytes,
            session == self.session, recipient == self.recipient, payload.format == format
        else { return false }
        Frame.encode(message: payload, into: &frames)
        count += 1
        charge += Window.charge(size: size)
        return true
    }

    mutating func open(for member: Member, format: PayloadFormat) {
        room = member.channel.room(forBatchOf: 2 * Self.mostBytes)
        guard isOpen else { return }
        (self.member, self.format, session, recipient) = (member, format, member.session.id, member.peer.id)
    }

    mutating func close() {
        (member, room, count, charge) = (nil, 0, 0, 0)
        frames.removeAll(keepingCapacity: true)
    }
}

/// A copy of the small messages that are next for one reader, which it may hand to the app without the core.
///
/// The core must be told how many were taken before it does anything else. An acknowledgement is due meanwhile, so that is soon.
package struct MessagePreview {
    /// Credit goes back only when the core is told.
    private static let most = 256

    package let sender: NamedNode
    package let count: Int
    private var messages: MessageRun

    /// The last of a run is left to the core, which has more to do then.
    init?(of run: MessageRun, from sender: NamedNode) {
        guard run.count > 2 else { return nil }
        (self.sender, count, messages) = (sender, min(Self.most, run.count - 1), run)
    }

    package mutating func next() -> Payload? { messages.popFirst() }
}
