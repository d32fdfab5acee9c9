import Earshot
import EarshotApp
import EarshotFoundation

enum ListRequests: ServiceCommand {
    static let syntax = Syntax(name: "requests", summary: "List who waits for an answer from the service")

    static func run(_ context: Context) async throws { try await context.runInService(self, canRunAlone: false) }

    static func run(_ context: Context, in service: Service) async throws {
        let (overview, output) = (await service.messenger.overview, context.output)
        for prompt in overview.prompts {
            guard !output.isJSON else {
                output.emit(prompt)
                continue
            }
            let left = Duration.seconds(max(0, prompt.expires.timeIntervalSinceNow.rounded()))
            output.print("\(prompt.id)  \(prompt.inWords(node: service.messenger.node)) \(left.roughly) left.")
        }
        let isComparing = output.show(overview.pairing)
        if overview.prompts.isEmpty, !isComparing, !output.isJSON { output.notice("Nobody is waiting.") }
    }
}

enum Accept: ServiceCommand {
    static let syntax = Syntax(
        name: "accept", operands: "NAME", operandCount: 1...2,
        summary: "Say yes to a request that waits at the service",
        details: """
            NAME is the device's name or ID, or the number that "earshot requests" shows. To finish pairing, give the six
            digits that the other device shows.
            """)

    static func run(_ context: Context) async throws { try await context.runInService(self, canRunAlone: false) }
    static func run(_ context: Context, in service: Service) async throws {
        try await answer(true, context, service.messenger)
    }
}

enum Decline: ServiceCommand {
    static let syntax = Syntax(
        name: "decline", operands: "NAME", operandCount: 1...1, summary: "Turn away a request that waits at the service"
    )

    static func run(_ context: Context) async throws { try await context.runInService(self, canRunAlone: false) }
    static func run(_ context: Context, in service: Service) async throws {
        try await answer(false, context, service.messenger)
    }
}

@MainActor private func answer(_ isYes: Bool, _ context: Context, _ messenger: Messenger) async throws {
    let (name, output) = (PeerName(text: context.arguments.operands.joined(separator: " ")), context.output)
    if let pairing = messenger.overview.pairing, pairing.stage == .comparing {
        // Only the digits can say yes: a name proves nothing here.
        if name.text.filter({ !$0.isWhitespace }) == pairing.digits
            || (!isYes && name.text.isSameName(as: pairing.name ?? ""))
        {
            try messenger.pairing.answer(digitsMatch: isYes)
            return output.notice(
                isYes
                    ? "The digits match. Once the other device confirms too, the two are paired."
                    : "Pairing is stopped.")
        }
    }
    let all = messenger.questions.prompts
    // Any device can take a request's number, or the start of an ID, for its name.
    let isName = !name.text.allSatisfy(\.isNumber) && !name.looksLikeID
    let matching = all.filter {
        String($0.id) == name.text || name.matches(id: $0.device.id, name: isName ? $0.name : "") && !name.text.isEmpty
    }
    guard let prompt = matching.first else {
        let hint =
            output.show(isYes ? messenger.overview.pairing : nil)
            ? " Those are not the digits." : all.isEmpty ? "" : " \"earshot requests\" lists those that do."
        throw CommandError(code: "notFound", message: "No request from \(name.quoted) waits.\(hint)")
    }
    // Someone who slips in a request must not get the answer that was meant for another.
    guard matching.allSatisfy({ $0.device.id == prompt.device.id && ($0.wish == prompt.wish || !isYes) }) else {
        let list = matching.map { "\n  \($0.id)  \($0.inWords(node: messenger.node))" }.joined()
        throw CommandError(
            code: "ambiguous", message: "\(name.quoted) fits several requests. Give the number of one:\(list)")
    }
    if isYes, isName,
        messenger.questions.unanswered.contains(where: {
            $0.id != prompt.device.id && name.matches(id: $0.id, name: $0.name)
        })
    {
        let message =
            "Another device has asked as \(name.quoted) before. Give the number, if you mean this one:\n  \(prompt.id)  \(prompt.inWords(node: messenger.node))"
        throw CommandError(code: "ambiguous", message: message)
    }
    for each in isYes ? [prompt] : matching { try messenger.questions.answer(each.id, isYes: isYes) }
    output.status(
        isYes ? "accepted" : "declined", ["peer": .peer(prompt.device), "kind": .string(prompt.kind.rawValue)],
        text: "\(isYes ? "Accepted" : "Declined"): \(prompt.inWords(node: messenger.node))")
    guard isYes, prompt.kind == .pair else { return }
    _ = try await withTimeout(context.timeout) { await messenger.waitForDigits() }
    _ = output.show(messenger.overview.pairing)
}

extension Messenger {
    fileprivate func waitForDigits() async { await updates.wait { overview.pairing?.stage == .comparing } }
}

extension Prompt {
    /// As in "laptop (1a2b3c4d, not paired) wants to chat."
    func inWords(node: Node) -> String {
        let who =
            kind == .guest
            ? "\(name.escapedForDisplay) (\(device.id.short), a browser)" : Labels(node: node).full(device)
        return "\(who) \(wish)."
    }
}

extension Output {
    /// For a face that does not ask the question itself.
    func announce(_ prompt: Prompt, node: Node) {
        emit(prompt)
        notice("\(prompt.inWords(node: node)) To agree, run \"earshot accept \(prompt.id)\".")
    }

    fileprivate func emit(_ prompt: Prompt) {
        emit(
            "invitation",
            [
                "peer": .peer(prompt.device), "paired": .bool(prompt.isPaired), "id": .number(prompt.id),
                "kind": .string(prompt.kind.rawValue), "wish": .string(prompt.wish),
                "expires": .number(Int64(prompt.expires.timeIntervalSince1970 * 1000)),
            ])
    }

    /// Says whether there are digits to compare.
    fileprivate func show(_ pairing: PairingProgress?) -> Bool {
        guard let pairing, pairing.stage == .comparing, let digits = pairing.digits, let device = pairing.device else {
            return false
        }
        result(
            "code", ["peer": .peer(device), "digits": .string(digits)],
            text:
                "Pairing with \(device): \(digits.prefix(3)) \(digits.suffix(3)). Run \"earshot accept DIGITS\" with the digits on its screen."
        )
        return true
    }
}
