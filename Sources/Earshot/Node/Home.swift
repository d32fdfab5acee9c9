import EarshotFoundation
import EarshotSystem

/// Where a node keeps its identity and its paired devices.
public struct Home: Hashable, Sendable {
    private enum Place: Hashable {
        case standard
        case folder(String)
        case nowhere
    }

    private let place: Place

    /// A folder for each service type: `$XDG_DATA_HOME/earshot/apps/SERVICE`, which is usually under `~/.local/share`.
    public static let standard = Home(place: .standard)
    /// A throw-away identity. Nothing is read or written.
    public static let ephemeral = Home(place: .nowhere)

    /// This folder, which is made if it is missing.
    public static func folder(_ path: String) -> Home { Home(place: .folder(path)) }

    /// The user's folder for Earshot, by the XDG Base Directory rules.
    ///
    /// For a user with no home it is a path that nobody can make, and a node that is given it fails to start.
    public static var userFolder: String { folder(by: "XDG_DATA_HOME", or: ".local/share") }

    /// The user's folder for files that Earshot holds only for a while, by the same rules.
    public static var cacheFolder: String { folder(by: "XDG_CACHE_HOME", or: ".cache") }

    private static func folder(by variable: String, or usual: String) -> String {
        let environment = ProcessInfo.processInfo.environment
        let absolute = { (path: String?) in path?.hasPrefix("/") == true ? path : nil }
        if let data = absolute(environment[variable]) { return "\(data)/earshot" }
        // Foundation would fall back on the current folder, which is no place for a private key.
        return (absolute(environment["HOME"]) ?? absolute(loginFolder())).map { "\($0)/\(usual)/earshot" }
            ?? missing
    }

    /// Whether ``userFolder`` is a real place. It is not with no `HOME` and a user whom the system does not list.
    public static var hasUserFolder: Bool { userFolder != missing }

    static let missing = "/dev/null/earshot"

    package func path(service: String) -> String? {
        switch place {
        case .standard: "\(Self.userFolder)/apps/\(service)"
        case .folder(let path): path
        case .nowhere: nil
        }
    }
}
