import FoundationEssentials

/// The kernel's IPv4 forwarding, while it is off. NetworkManager switches it on for a shared network, and never off.
struct Forwarding: Sendable {
    private static let folder = "/proc/sys/net/ipv4"
    private static let mainSwitch = "ip_forward"

    private let interfaces: Set<String>
    /// The main switch first, since it overwrites the others.
    private let settings: [(name: String, value: Data?)]

    /// Nil if it is on already, and so not ours to switch off.
    init?() {
        guard !Self.isOn else { return nil }
        interfaces = Self.interfaces
        let others = interfaces.subtracting(["all"]).sorted {
            ($0 == "default" ? 0 : 1, $0) < ($1 == "default" ? 0 : 1, $1)
        }
        let names = [Self.mainSwitch, "conf/all/accept_redirects"] + others.map { "conf/\($0)/forwarding" }
        settings = names.map { ($0, Self.read($0)) }
    }

    /// Puts it back, which takes root. Says whether it is off.
    func restore() -> Bool {
        guard Self.isOn else { return true }
        // A container or a virtual machine that has started meanwhile depends on it.
        guard Self.interfaces.isSubset(of: interfaces) else { return false }
        for case (let name, let value?) in settings where Self.read(name) != value {
            try? value.write(to: URL(filePath: "\(Self.folder)/\(name)"))
        }
        return !Self.isOn
    }

    private static var isOn: Bool { read(mainSwitch)?.first == UInt8(ascii: "1") }

    private static var interfaces: Set<String> {
        Set((try? FileManager.default.contentsOfDirectory(atPath: "\(folder)/conf")) ?? [])
    }

    private static func read(_ name: String) -> Data? { try? Data(contentsOf: URL(filePath: "\(folder)/\(name)")) }
}
