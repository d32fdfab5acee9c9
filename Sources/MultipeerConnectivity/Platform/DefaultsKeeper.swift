internal import EarshotLocking

/// On Linux, `UserDefaults` is lost at exit unless the app calls `synchronize()`, and apps written for Apple's systems
/// do not. So once a peer ID has been archived, we do: soon after, when it is first used, and at exit.
enum DefaultsKeeper {
    private static let state = Lock((hasArchived: false, isScheduled: false))

    static func peerWasArchived() {
        AppLifecycle.begin()
        guard !state.withLock({ exchange(&$0, with: (true, true)).isScheduled }) else { return }
        // The archive is stored only after this call has returned.
        DispatchQueue.global().asyncAfter(deadline: .now() + .milliseconds(200)) {
            state.withLock { $0.isScheduled = false }
            saveIfNeeded()
        }
    }

    static func saveIfNeeded() {
        state.withLock { if $0.hasArchived { _ = UserDefaults.standard.synchronize() } }
    }
}

extension UserDefaults {
    /// Key-value coding, which apps often use in place of `set(_:forKey:)`, is missing on Linux.
    public func setValue(_ value: Any?, forKey key: String) { set(value, forKey: key) }
    public func value(forKey key: String) -> Any? { object(forKey: key) }
}
