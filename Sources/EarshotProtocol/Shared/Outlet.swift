/// What the core has for its driver: commands, connections to write, and what callers may be waiting on.
final class Outlet {
    private var commands: [Command] = []
    private var writable: [ConnectionID] = []
    private var topics: [Topic] = []
    /// They are served at the driver's next turn, so that many frames cost one.
    private var stirredTunnels: [StreamHandle] = []
    /// Whether there are such, or events for the driver about them.
    var hasTunnelWork = false
    /// Whether `writable` has what looks like the answer to a message, which no other is likely to follow at once.
    var isAnswerWaiting = false

    var commandCount: Int { commands.count }
    var hasTopics: Bool { !topics.isEmpty }
    var hasWorkForTransport: Bool { !commands.isEmpty || !writable.isEmpty || hasTunnelWork }

    func add(_ command: Command) { commands.append(command) }
    func markWritable(_ connection: ConnectionID) { writable.append(connection) }

    func signal(_ topic: Topic) {
        if topics.last != topic { topics.append(topic) }
    }

    func stir(_ tunnel: StreamHandle) {
        if stirredTunnels.last != tunnel { stirredTunnels.append(tunnel) }
        hasTunnelWork = true
    }

    func takeStirredTunnels() -> [StreamHandle] {
        hasTunnelWork = false
        return exchange(&stirredTunnels, with: [])
    }

    func takeCommands() -> [Command] { exchange(&commands, with: []) }
    func takeTopics() -> [Topic] { exchange(&topics, with: []) }

    func takeWritable() -> [ConnectionID] {
        isAnswerWaiting = false
        return exchange(&writable, with: [])
    }
}
