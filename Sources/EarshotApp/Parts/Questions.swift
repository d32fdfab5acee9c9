import Earshot
import EarshotFoundation

/// The questions that wait for the person. Any face may answer one, and the first answer counts.
@MainActor
public final class Questions {
    /// Tells the asker why it is declined.
    public typealias Refuse = @Sendable (String) async -> Void

    private struct Answer {
        let isYes: Bool
        let reason: String?
    }

    /// As long as a sender waits for the answer to its offer, unless it says otherwise.
    nonisolated static let usualTimeToAnswer = Duration.seconds(120)

    /// Others that are on show, whose IDs an asker's must be told from.
    var company: () -> [Peer] = { [] }
    private let node: Node
    private let updates: Updates
    private var open: [(prompt: Prompt, answer: AsyncStream<Answer>.Continuation)] = []
    private var lastID = 0
    /// The latest askers that got no answer. Another device may since have asked under the name of one.
    public private(set) var unanswered: [Device] = []

    init(node: Node, updates: Updates) { (self.node, self.updates) = (node, updates) }

    public var prompts: [Prompt] { open.map(\.prompt) }

    /// - Parameters:
    ///   - id: The prompt's.
    ///   - isYes: The answer.
    ///   - reason: For the asker, with a no.
    public func answer(_ id: Int, isYes: Bool, reason: String? = nil) throws {
        guard let index = open.firstIndex(where: { $0.prompt.id == id }) else {
            throw AppError("notFound", "That request has expired, or was withdrawn.")
        }
        open.remove(at: index).answer.yield(Answer(isYes: isYes, reason: reason))
    }

    func ask(about invitation: Invitation, _ kind: Prompt.Kind, wish: String) async -> Bool {
        await ask(Device(invitation.peer), kind, wish: wish, timeLeft: invitation.timeLeft) {
            invitation.decline(reason: $0)
        }
    }

    /// Cancelling takes the question down.
    /// - Parameters:
    ///   - device: Who is asking.
    ///   - kind: What it is about.
    ///   - wish: What follows the name, as in "wants to chat".
    ///   - timeLeft: Until the asker gives up by itself, if it does. It then hears that nobody answered, not that somebody declined.
    ///   - refuse: Gets the reason that comes with a no.
    public func ask(_ device: Device, _ kind: Prompt.Kind, wish: String, timeLeft: Duration?, refuse: Refuse) async
        -> Bool
    {
        lastID += 1
        let now = Date()
        var prompt = Prompt(
            id: lastID, kind: kind, name: device.name, wish: wish, asked: now,
            expires: now + (timeLeft ?? Self.usualTimeToAnswer) / .seconds(1), device: device)
        if kind != .guest {
            let labels = Labels(node: node, company: prompts.map(\.device) + company())
            (prompt.shortID, prompt.isPaired, prompt.warning) = (
                labels.id(of: device), node.isPaired(device.id), labels.warning(about: device)
            )
        }
        let (answers, continuation) = AsyncStream<Answer>.makeStream()
        open.append((prompt, continuation))
        updates.publish(.asked(prompt))
        updates.changed()
        let expiry = Task { [clock = node.clock] in
            guard timeLeft == nil else { return }
            try await clock.sleep(for: Self.usualTimeToAnswer + .seconds(1))
            continuation.finish()
        }
        let answer = await answers.first { @Sendable _ in true }
        expiry.cancel()
        open.removeAll { $0.prompt.id == prompt.id }
        if answer == nil { unanswered = (unanswered.filter { $0 != device } + [device]).suffix(256) }
        updates.publish(.settled(prompt, isYes: answer?.isYes))
        updates.changed()
        if let answer, !answer.isYes, let reason = answer.reason { await refuse(reason) }
        return answer?.isYes ?? false
    }
}
