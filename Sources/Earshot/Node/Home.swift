import FoundationEssentials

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
    public static var userFolder: String {
        let environment = ProcessInfo.processInfo.environment
        let absolute = { (name: String) in environment[name].flatMap { $0.hasPrefix("/") ? $0 : nil } }
        let data = absolute("XDG_DATA_HOME") ?? "\(absolute("HOME") ?? URL.homeDirectory.path)/.local/share"
        return "\(data)/earshot"
    }

    package func path(service: String) -> String? {
        switch place {
        case .standard: "\(Self.userFolder)/apps/\(service)"
        case .folder(let path): path
        case .nowhere: nil
        }
    }
}
