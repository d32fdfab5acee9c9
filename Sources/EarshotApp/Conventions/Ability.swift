import Earshot
import EarshotFoundation

/// What a listener takes. It is both a key of its discovery info and the purpose of the session that takes it.
public enum Ability: String, CaseIterable, Sendable {
    case chat
    case files
    case text
    case pipe
    case pair
    case share

    private static let sinceKey = "since"

    /// The command that offers it.
    public var command: String { self == .files || self == .text ? "receive" : rawValue }
    public var requiredInfo: [String: String] { [rawValue: "1"] }

    /// For a chat. A member that is stuck holds up no line to the others.
    public static func chatOptions(memberLimit: Int = 64) -> Session.Options {
        var options = Session.Options(purpose: chat.rawValue, memberLimit: memberLimit)
        options.backlog = 32 << 20
        return options
    }

    /// For one job between two devices. It cannot go on with another process, so a dead one is not waited for long.
    public var jobOptions: Session.Options {
        .init(
            purpose: rawValue, topology: .star, memberLimit: self == .pipe ? 1 : 64, closedPortGracePeriod: .seconds(3))
    }

    /// With the start time, by which the oldest of a device's listeners is chosen.
    public static func info(_ abilities: [Ability], since start: Date = Date()) -> [String: String] {
        let since = String(Int64(start.timeIntervalSince1970 * 1000))
        return Dictionary(uniqueKeysWithValues: abilities.map { ($0.rawValue, "1") } + [(sinceKey, since)])
    }

    public static func startTime(of listener: NearbyPeer) -> Int64 {
        listener.info[sinceKey].flatMap { Int64($0) } ?? .max
    }
}

extension NearbyPeer {
    public var abilities: [Ability] { Ability.allCases.filter { info[$0.rawValue] == "1" } }
}
