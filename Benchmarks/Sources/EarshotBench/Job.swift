import Earshot

/// What the command line asks for. Both ends are given the same work and count.
struct Job {
    enum API: String { case task, executor, multipeer }
    enum Role: String { case serve, call, relay }
    enum Work: String {
        case roundTrip = "round-trip"
        case messages, typed, binary, stream, frames, clock
        case relayedStream = "relayed-stream"
        case loadedPing = "loaded-ping"
    }

    /// Every byte of the first pass is checked, which also warms up. The second is timed, and only counted.
    struct Pass {
        let count: Int
        let isTimed: Bool
    }

    static let usage = """
        Usage: earshot-bench task|executor|multipeer serve|call|relay WORK HOST:PORT COUNT [PATH]
        WORK is round-trip, messages, typed, binary, stream, relayed-stream, frames, clock or loaded-ping; multipeer has
        the first two. For relayed-stream, both ends dial the relay at HOST:PORT.
        PATH is for loaded-ping: the file to send, or the folder to receive it in.
        """

    let api: API
    let role: Role
    let work: Work
    let address: Address
    let port: UInt16
    let count: Int
    let path: String

    var passes: [Pass] { [Pass(count: count / 10 + 1, isTimed: false), Pass(count: count, isTimed: true)] }

    init?(_ arguments: some Sequence<String>) {
        let words = Array(arguments)
        guard words.count >= 5, let api = API(rawValue: words[0]), let role = Role(rawValue: words[1]),
            let work = Work(rawValue: words[2]), let address = Address(words[3]),
            let port = words[3].split(separator: ":").last.flatMap({ UInt16($0) }),
            let count = Int(words[4]), count > 0, words.count == (work == .loadedPing ? 6 : 5),
            api != .multipeer || work == .roundTrip || work == .messages
        else { return nil }
        (self.api, self.role, self.work, self.address, self.port, self.count) = (api, role, work, address, port, count)
        path = words.dropFirst(5).first ?? ""
    }
}
