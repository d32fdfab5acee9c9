import Earshot
import EarshotApp

/// Questions that wait for the person at the terminal.
actor Prompts {
    enum Style {
        /// One at a time, answered with y or n.
        case yesOrNo
        /// Any number at once, answered with /accept or /decline among the lines of a chat.
        case chat
    }

    private struct Prompt {
        let serial: Int
        let peer: Device
        let text: String
        let deadline: ContinuousClock.Instant?
        let answer: AsyncStream<Bool>.Continuation
    }

    /// An answer this soon after a question went away may have been meant for that one.
    private static let mixUpTime = Duration.seconds(5)

    private let style: Style
    /// Unless a chat reads the terminal anyway.
    private let readsItself: Bool
    private let node: Node
    private let output: Output
    private var waiting: [Prompt] = []
    private var lastSerial = 0
    private var settled: Device?
    private var lastWithdrawn: (text: String?, at: ContinuousClock.Instant)?
    /// Unless a chat reads the terminal anyway, it is read only while a question is open.
    private var reader: Task<Void, Never>?

    init(_ style: Style, node: Node, context: Context) {
        self.style = style
        readsItself = style == .yesOrNo || !context.console.facts.inputIsTerminal
        self.node = node
        output = context.output
    }

    var isAsking: Bool { !waiting.isEmpty }

    /// Cancelling takes the question down.
    /// - Parameters:
    ///   - peer: Who is asking.
    ///   - wish: What it wants, as in "wants to chat".
    ///   - timeLeft: Until it gives up, if that is known.
    ///   - terminal: Where the answer comes from.
    ///   - announce: Called once an answer would count.
    func ask(_ peer: Device, _ wish: String, timeLeft: Duration?, on terminal: Input, announce: @Sendable () -> Void)
        async -> Bool
    {
        // What was typed before the question is no answer to it.
        if readsItself, waiting.isEmpty { await terminal.discardTyped() }
        let (answers, answer) = AsyncStream<Bool>.makeStream()
        lastSerial += 1
        let label = Labels(node: node, company: waiting.map(\.peer)).full(peer)
        let prompt = Prompt(
            serial: lastSerial, peer: peer, text: "\(label) \(wish).", deadline: timeLeft.map { .now + $0 },
            answer: answer)
        waiting.append(prompt)
        announce()
        if style == .chat || waiting.count == 1 { show(prompt) }
        if readsItself, reader == nil { reader = Task { await readAnswers(from: terminal) } }

        let isYes = await answers.first { _ in true }
        let wasShown = style == .chat || waiting.first?.serial == prompt.serial
        waiting.removeAll { $0.serial == prompt.serial }
        if wasShown { output.setPrompt(nil) }
        if isYes == nil, wasShown {
            // Only the very same question again is safe to answer at once.
            let isOneOfSeveral =
                lastWithdrawn.map { $0.text != prompt.text && $0.at.duration(to: .now) < Self.mixUpTime } ?? false
            lastWithdrawn = (isOneOfSeveral ? nil : prompt.text, .now)
            let answeredElsewhere = settled.take() == prompt.peer
            let hasExpired = prompt.deadline.map { $0 - .now < .milliseconds(200) } ?? false
            output.notice(
                "\(style == .yesOrNo ? "\n" : "")The request from \(peer) \(hasExpired ? "has expired" : answeredElsewhere ? "has been answered elsewhere" : "is withdrawn")."
            )
        }
        if waiting.isEmpty { reader.take()?.cancel() }
        if style == .yesOrNo, wasShown, let next = waiting.first { show(next) }
        return isYes ?? false
    }

    /// Call it before the question is cancelled.
    func noteAnswerElsewhere(to device: Device) {
        if waiting.contains(where: { $0.peer == device }) { settled = device }
    }

    func answer(_ isYes: Bool, for name: String?) {
        let open = style == .chat ? waiting[...] : waiting.prefix(1)
        let matching = open.filter { prompt in
            name.map {
                $0 == "#\(prompt.serial)"
                    || PeerName(text: $0).matches(id: prompt.peer.id, name: prompt.peer.name)
            } ?? true
        }
        guard let prompt = matching.first else {
            return output.notice(waiting.isEmpty ? "Nobody is waiting." : "No such device is waiting.")
        }
        // Someone who slips in a request must not get the answer that was meant for another.
        guard matching.allSatisfy({ $0.peer.id == prompt.peer.id }) else {
            let list = matching.map(\.peer).map(Labels(node: node, company: matching.map(\.peer)).full).joined(
                separator: ", ")
            return output.notice("Several are waiting: \(list). Add the ID of the one that you mean.")
        }
        guard matching.allSatisfy({ $0.text == prompt.text }) else {
            return matching.forEach(show)
        }
        if isYes, name?.hasPrefix("#") != true, let last = lastWithdrawn.take(), last.text != prompt.text,
            last.at.duration(to: .now) < Self.mixUpTime
        {
            output.notice("The request has just changed, so please answer again.")
            return show(prompt)
        }
        prompt.answer.yield(isYes)
        if !isYes { output.notice("Declined \(prompt.peer).") }
    }

    private func show(_ prompt: Prompt) {
        let asksTwice = waiting.count { $0.peer.id == prompt.peer.id } > 1
        let id =
            asksTwice ? "#\(prompt.serial)" : Labels(node: node, company: waiting.map(\.peer)).id(of: prompt.peer)
        let which = waiting.count > 1 ? " \(id)" : ""
        let time =
            prompt.deadline.map { " within \(Duration.seconds((($0 - .now) / .seconds(1)).rounded()).inSeconds)" }
            ?? ""
        guard style == .chat else {
            return output.setPrompt("\(prompt.text)\(time.isEmpty ? "" : " Answer\(time).") Accept? [y/n] ")
        }
        output.notice("\(prompt.text) Type /accept\(which) or /decline\(which)\(time).")
    }

    private func readAnswers(from terminal: Input) async {
        while let line = try? await terminal.text() {
            output.setPrompt(nil)
            if style == .yesOrNo, let isYes = Bool(yesOrNo: line) {
                answer(isYes, for: nil)
            } else if let (isYes, name) = ChatLine(typed: line).answer {
                answer(isYes, for: name)
            } else if let prompt = waiting.first {
                show(prompt)
            }
        }
    }
}

extension Bool {
    init?(yesOrNo line: String) {
        switch line.filter({ !$0.isWhitespace }).lowercased() {
        case "y", "yes": self = true
        case "n", "no": self = false
        default: return nil
        }
    }
}
