import Earshot
import EarshotGroups

/// Films until it is cancelled. Its camera sees a grey wall, as bright as the exposure.
func runBoard(in session: Session) async throws {
    let (status, frames) = (Group(session).presence(Status.self), Group(session).topic(Frame.self, keeping: .newest))
    try status.set(Status())
    session.handle(SetExposure.self) { command, _ in
        guard SetExposure.Failure().allowed.contains(command.value) else { throw SetExposure.Failure() }
        try status.set(Status(exposure: command.value))
    }
    while let exposure = status[session.node.peer]?.exposure {
        try frames.publish(Frame(messageBytes: Array(repeating: UInt8(exposure), count: 160 * 120)))
        try await session.node.clock.sleep(for: .milliseconds(100))
    }
}
