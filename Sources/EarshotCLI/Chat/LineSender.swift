import Earshot
import EarshotApp
import EarshotLocking

/// Sends a chat's lines to those whom they are for: the devices that were named, or else all members.
final class LineSender: Sendable {
    /// A member that is away or stuck loses its link. One that is only slow is waited for, as a pipe would.
    private static let patience = Duration.seconds(Int32.max)

    private let session: Session
    private let named: [Peer]?
    private let fail: @Sendable (any Error) -> Void
    private let sending: @Sendable ([Peer]) -> Void
    /// Named peers whose absence has been reported. One that lost its link for being stuck may be back, and still stuck.
    private let missed = Lock<Set<Peer>>([])

    init(
        session: Session, named: [Peer]?, fail: @escaping @Sendable (any Error) -> Void,
        sending: @escaping @Sendable ([Peer]) -> Void
    ) {
        self.sending = sending
        self.session = session
        self.named = named
        self.fail = fail
    }

    /// Says whether there was anybody to send to.
    func send(_ text: String) async throws -> Bool {
        let gone = missed.withLock(\.self)
        let recipients = session.members.current.filter { member in
            named?.contains { $0.id == member.id && !gone.contains(member) } ?? true
        }
        guard !recipients.isEmpty else { return false }
        for peer in named ?? [] where !recipients.contains(where: { $0.id == peer.id }) {
            guard missed.withLock({ $0.insert(peer).inserted }) else { continue }
            fail(
                CommandError(
                    code: "unconfirmed", message: "\(peer) is no longer in the chat, and misses the later lines."))
        }
        sending(recipients)
        do {
            try await session.send(text, to: recipients, timeout: Self.patience)
        } catch {
            fail(error)
            try Task.checkCancellation()
        }
        return true
    }
}

extension Output {
    /// Says what is being waited for, if it takes long enough to look like a hang.
    func mentioningDelay(_ words: String, _ wait: () async throws -> Void) async rethrows {
        let mention = Task {
            try await Task.sleep(for: .seconds(5))
            notice(words)
        }
        defer { mention.cancel() }
        try await wait()
    }
}
