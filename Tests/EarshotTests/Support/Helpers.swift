import Earshot
import EarshotFoundation
import EarshotTesting
import Testing

/// A node with one session.
struct Device: Sendable {
    let node: Node
    let session: Session

    init(
        _ name: String, admitting admission: Admission = .anyone, _ options: Session.Options = .init(),
        home: Home = .ephemeral, transports: [Transport] = [], usesRelays: Bool = true
    ) async throws {
        var nodeOptions = Node.Options(home: home, interfaces: ["lo"], transports: transports)
        nodeOptions.usesRelays = usesRelays
        node = try await Node.start(service: "test", name: name, options: nodeOptions)
        session = try node.openSession(admitting: admission, options: options)
    }

    init(_ name: String, admitting admission: Admission = .anyone, options: Node.Options) async throws {
        node = try await Node.start(service: "test", name: name, options: options)
        session = try node.openSession(admitting: admission)
    }

    var peer: Peer { node.peer }
    var memberNames: [String] { session.members.current.map(\.name).sorted() }

    @discardableResult
    func invite(_ other: Device, timeout: Duration = .seconds(30)) async throws -> Peer {
        try await session.invite(other.node.link, timeout: timeout)
    }

    func waitForMembers(_ count: Int) async {
        for await members in session.members where members.count == count { return }
    }

    func wait(until other: Device, is state: PeerState) async {
        for await states in session.states where states[other.peer] ?? .notConnected == state { return }
    }

    /// The next events, each in a few words.
    func next(_ count: Int) async throws -> [String] {
        var events: [String] = []
        for try await event in session.events {
            events.append(event.summary)
            if events.count == count { break }
        }
        return events
    }

    /// The events so far. It leaves the session to be sure of having them all, and drops what that causes.
    func history() async throws -> [String] {
        try? await session.leave()
        return try await next(.max).filter { !$0.hasSuffix("left here") }
    }
}

extension SessionEvent {
    var summary: String {
        switch self {
        case .joined(let peer): "\(peer.name) joined"
        case .message(let message): "\(message.sender.name): \(message.text ?? "\(message.bytes.count) bytes")"
        case .interrupted(let peer): "\(peer.name) interrupted"
        case .resumed(let peer): "\(peer.name) resumed"
        case .couldNotJoin(let peer, let error): "\(peer.name) \(error.code)"
        case .left(let peer, let departure):
            "\(peer.name) \(departure.cause)\(departure.isLocal ? " here" : "")\(departure.reason.isEmpty ? "" : " (\(departure.reason))")\(departure.unconfirmedCount > 0 ? ", \(departure.unconfirmedCount) unconfirmed" : "")"
        case .skipped(let count): "\(count) skipped"
        @unknown default: "unknown"
        }
    }
}

/// Two devices, of which the first has invited the second. Their `joined` events have been taken.
func linkedPair(_ options: Session.Options = .init()) async throws -> (Device, Device) {
    let (first, second) = (try await Device("A", options), try await Device("B", options))
    try await first.invite(second)
    _ = try await (first.next(1), second.next(1))
    return (first, second)
}

/// The error that `body` throws, which must have this code.
@discardableResult
func expectError(
    _ code: EarshotError.Code, sourceLocation: SourceLocation = #_sourceLocation, _ body: () async throws -> Void
) async -> EarshotError? {
    do {
        try await body()
        Issue.record("Expected \(code), but nothing was thrown", sourceLocation: sourceLocation)
    } catch {
        #expect((error as? EarshotError)?.code == code, "\(error)", sourceLocation: sourceLocation)
        return error as? EarshotError
    }
    return nil
}

extension Simulation {
    func pass(_ time: Duration) async throws { try await clock.sleep(for: time) }
    func host(of device: Device) -> SimulatedHost { host(of: device.node) }
}

func withTemporaryFolder<Result>(_ body: (String) async throws -> Result) async throws -> Result {
    let path = FileManager.default.temporaryDirectory.appending(path: "earshot-\(UUID())").path
    try FileManager.default.createDirectory(atPath: path, withIntermediateDirectories: true)
    defer { try? FileManager.default.removeItem(atPath: path) }
    return try await body(path)
}

actor Tally<Element: Sendable> {
    private(set) var elements: [Element] = []

    func add(_ element: Element) { elements.append(element) }
}
