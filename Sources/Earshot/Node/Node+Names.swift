import EarshotProtocol
import EarshotSystem

extension Node {
    /// A name for an app that has no better one: this machine's host name, cut to fit.
    public static var deviceName: String {
        let name = hostName().prefix(utf8Count: Limits.name)
        return name.isEmpty ? "device" : name
    }

    /// Whether a node can have this name: 1 to 63 bytes of UTF-8.
    public static func isValid(name: String) -> Bool { (try? Validate.name(name)) != nil }
}
