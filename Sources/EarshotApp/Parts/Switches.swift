/// What the person has switched on or off on the page, and finds the same way at the next start.
@MainActor
public final class Switches {
    public enum Switch: String, Sendable {
        case keep, hidden, guests, localsend
    }

    private let history: History
    private let isService: Bool

    init(history: History, isService: Bool) { (self.history, self.isService) = (history, isService) }

    public func isOn(_ name: Switch) -> Bool { isRemembered(name) && history.isOn(name) }

    /// - Throws: If it should be remembered, and cannot be.
    public func set(_ name: Switch, _ isOn: Bool) throws { if isRemembered(name) { try history.set(name, isOn) } }

    /// A command that runs alone shows itself, and lets phones in, as its options say.
    private func isRemembered(_ name: Switch) -> Bool { isService || name == .keep || name == .localsend }
}
