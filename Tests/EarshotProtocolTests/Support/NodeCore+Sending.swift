@testable import EarshotProtocol

extension NodeCore {
    /// One message, with no batch after it.
    func sendIfRoom(_ payload: Payload, in id: SessionID, to recipient: NodeID) -> Bool {
        var batch = MessageBatch()
        return sendIfRoom(payload, in: id, to: recipient, opening: &batch)
    }
}
