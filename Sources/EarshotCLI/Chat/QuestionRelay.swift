import Earshot
import EarshotApp

/// Puts the app's questions to the person at a chat, and takes each down when it is settled.
@MainActor
final class QuestionRelay {
    private let questions: Questions
    private let doorkeeper: Doorkeeper
    private var asking: [Int: Task<Void, Never>] = [:]

    init(questions: Questions, doorkeeper: Doorkeeper) { (self.questions, self.doorkeeper) = (questions, doorkeeper) }

    /// It answers none of those that are open, which other faces still may.
    func stop() { for task in exchange(&asking, with: [:]).values { task.cancel() } }

    func follow(_ update: Update) {
        switch update {
        case .asked(let prompt):
            asking[prompt.id] = Task { await ask(prompt) }
        case .settled(let prompt, let isYes):
            guard let task = asking.removeValue(forKey: prompt.id) else { return }
            Task {
                if isYes != nil { await doorkeeper.prompts.noteAnswerElsewhere(to: prompt.device) }
                task.cancel()
            }
        default:
            break
        }
    }

    private func ask(_ prompt: Prompt) async {
        let (context, timeLeft) = (doorkeeper.context, Duration.seconds(prompt.expires.timeIntervalSinceNow))
        // A program cannot answer, and must not decline what the service's person may accept.
        if context.console.isAttached, context.console.terminal == nil {
            return context.output.announce(prompt, node: doorkeeper.node)
        }
        var reason: String?
        // A person's chat may be in the background for now, and asks again after `fg`.
        let isYes =
            context.console.facts.inputIsTerminal && !context.output.isJSON
            ? await doorkeeper.prompts.ask(prompt.device, prompt.wish, timeLeft: timeLeft, on: context.console.input) {}
            : await doorkeeper.ask(prompt.device, who: prompt.wish, timeLeft: timeLeft) { reason = $0 }
        guard !Task.isCancelled, asking.removeValue(forKey: prompt.id) != nil else { return }
        try? questions.answer(prompt.id, isYes: isYes, reason: reason)
    }
}
