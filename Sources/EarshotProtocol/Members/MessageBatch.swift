/// Gathers a flood of small messages for one member, without the core.
///
/// The core opens it with the room that the member has. It must be handed back before the core does anything else, and a write
/// is due whenever it is open, so nothing can tell that its messages came late.
package struct MessageBatch {
    private(set) var channel: Channel?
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
        guard size <= MessageRun.largestBody, charge + Window.charge(size: size) <= room,
            frames.count < Limits.fullWrite,
            session == self.session, recipient == self.recipient, payload.format == format
        else { return false }
        Frame.encode(message: payload, into: &frames)
        count += 1
        charge += Window.charge(size: size)
        return true
    }

    mutating func open(for member: Member, format: PayloadFormat) {
        room = member.channel.room(forBatchOf: 2 * Limits.fullWrite)
        guard isOpen else { return }
        (channel, self.format, session, recipient) = (member.channel, format, member.session.id, member.peer.id)
    }

    mutating func close() {
        (channel, room, count, charge) = (nil, 0, 0, 0)
        frames.removeAll(keepingCapacity: true)
    }
}
