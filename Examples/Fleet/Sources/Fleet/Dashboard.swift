import Earshot
import EarshotGroups
import Observation

/// What a user interface shows of the cameras.
@MainActor @Observable
final class Dashboard {
    private let group: Group
    private let statuses: Presence<Status>
    private var brightness: [Peer: Int] = [:]

    init(_ session: Session) {
        group = Group(session)
        statuses = group.presence(Status.self)
    }

    var lines: [String] {
        statuses.values.map { camera, status in
            let isAway = statuses.interrupted.current.contains(camera)
            let picture = isAway ? "out of reach" : brightness[camera].map { "brightness \($0)" } ?? "no picture yet"
            return "\(camera.name.escapedForDisplay): exposure \(status.exposure), \(picture)"
        }
        .sorted()
    }

    /// Runs until it is cancelled.
    func watch() async throws {
        for try await (frame, camera) in group.topic(Frame.self, keeping: .newest)
        where brightness[camera] != frame.brightness {
            brightness[camera] = frame.brightness
        }
    }

    func setExposure(of name: String, to value: Int) async throws {
        guard let camera = statuses.values.keys.first(where: { $0.name == name }) else {
            throw EarshotError(.notMember, "There is no camera \(name).")
        }
        try await group.session.request(SetExposure(value: value), to: camera)
    }
}
