import Earshot
import FoundationEssentials

/// A prompt, with the task that waits for its answer.
struct OpenPrompt {
    let prompt: Prompt
    let answer: AsyncStream<Bool>.Continuation
}

// Questions for the person.
extension Messenger {
    /// As long as a sender waits for the answer to its offer, unless it says otherwise.
    static let usualTimeToAnswer = Duration.seconds(120)

    public func answer(prompt id: Int, isYes: Bool) throws {
        guard let index = openPrompts.firstIndex(where: { $0.prompt.id == id }) else {
            throw AppError("notFound", "That request has expired, or was withdrawn.")
        }
        openPrompts.remove(at: index).answer.yield(isYes)
    }

    func ask(_ peer: Peer, _ kind: Prompt.Kind, wish: String, timeLeft: Duration?) async -> Bool {
        var prompt = prompt(kind, from: peer.name, wish: wish, timeLeft: timeLeft ?? Self.usualTimeToAnswer)
        let labels = Labels(node: node, company: openPrompts.compactMap(\.prompt.peer) + members)
        (prompt.peer, prompt.shortID) = (peer, labels.id(of: peer))
        (prompt.isPaired, prompt.warning) = (node.isPaired(peer.id), labels.warning(about: peer))
        // An invitation expires by itself, and its sender must hear that nobody answered, not that somebody declined.
        return await ask(prompt, expiringAfter: timeLeft == nil ? Self.usualTimeToAnswer + .seconds(1) : nil)
    }

    func prompt(_ kind: Prompt.Kind, from name: String, wish: String, timeLeft: Duration) -> Prompt {
        let now = Date()
        return Prompt(
            id: nextSerial(), kind: kind, name: name, wish: wish, asked: now, expires: now + timeLeft / .seconds(1))
    }

    /// Cancelling takes the prompt down.
    func ask(_ prompt: Prompt, expiringAfter time: Duration?) async -> Bool {
        let (answers, answer) = AsyncStream<Bool>.makeStream()
        openPrompts.append(OpenPrompt(prompt: prompt, answer: answer))
        changed()
        defer {
            openPrompts.removeAll { $0.prompt.id == prompt.id }
            changed()
        }
        guard let time else { return await answers.first { _ in true } ?? false }
        return (try? await withTimeout(time) { await answers.first { _ in true } }) ?? false
    }
}
