import Dispatch
import EarshotFoundation
import EarshotLibC

/// The user's desktop, if there is one. Over ssh there is none.
enum Desktop {
    private static var environment: [String: String] { ProcessInfo.processInfo.environment }

    static var isThere: Bool {
        #if os(macOS)
            environment["SSH_CONNECTION"] == nil
        #else
            ["DISPLAY", "WAYLAND_DISPLAY"].contains { environment[$0]?.isEmpty == false }
        #endif
    }

    /// Opens an address in the browser, or a folder in the file manager.
    @Sendable static func open(_ address: String) {
        // As a child of the unit, a browser would end with it, share its limits, and miss a desktop that started later.
        let outsideUnit = ["systemd-run", "--user", "--quiet", "--collect", "--property=KillMode=process"]
        spawn((environment["NOTIFY_SOCKET"] == nil ? [] : outsideUnit) + [desktopOpener, address])
    }

    private static func spawn(_ command: [String]) {
        var (actions, attributes) = blankSpawnSettings
        var (everySignal, noSignal) = (sigset_t(), sigset_t())
        posix_spawn_file_actions_init(&actions)
        posix_spawnattr_init(&attributes)
        let copy = { (text: String) in strdup(text) }
        let (arguments, variables) = (command.map(copy), environment.map { copy("\($0)=\($1)") })
        defer {
            posix_spawn_file_actions_destroy(&actions)
            posix_spawnattr_destroy(&attributes)
            for text in arguments + variables { free(text) }
        }
        for descriptor: Int32 in 0...2 {
            posix_spawn_file_actions_addopen(&actions, descriptor, "/dev/null", O_RDWR, 0)
        }
        // In a group of its own, the browser outlives our Ctrl-C. It must not inherit the signals that we ignore or block.
        sigfillset(&everySignal)
        posix_spawnattr_setsigdefault(&attributes, &everySignal)
        posix_spawnattr_setsigmask(&attributes, &noSignal)
        posix_spawnattr_setflags(
            &attributes, Int16(POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK))
        var child = pid_t()
        guard posix_spawnp(&child, command[0], &actions, &attributes, arguments + [nil], variables + [nil]) == 0 else {
            return
        }
        DispatchQueue.global().async { [child] in waitpid(child, nil, 0) }
    }
}
