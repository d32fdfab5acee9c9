import Earshot
import EarshotApp
import EarshotFoundation

// What each typed line does.
extension TerminalChat {
    private static let linesRecalled = 20

    private var devices: DeviceNames { DeviceNames(messenger: messenger, context: context) }

    func carryOut(_ line: ChatLine) async throws {
        switch line {
        case .nothing: break
        case .unknown(let hint): output.notice(hint)
        case .message(let text): try await say(text)
        case .command(let command, let rest): try await run(command, rest)
        }
    }

    private func run(_ command: ChatLine.Command, _ rest: String) async throws {
        switch command {
        case .help, .quit: output.notice(help(width: context.console.facts.width ?? .max))
        case .peers: await listDevices()
        case .members: output.listMembers(of: messenger.chat.session)
        case .invite:
            let name = words(in: rest).count == 1 ? words(in: rest)[0] : rest
            if let id = try? await devices.device(named: name), let other = await conversation(with: id),
                other.state == .connected
            {
                return output.notice("\(other.name.escapedForDisplay) is here already.")
            }
            Task { do { try await invite(name) } catch { output.notice(CommandError(error).message) } }
        case .accept, .decline: await prompts.answer(command == .accept, for: rest.isEmpty ? nil : rest)
        case .to:
            let (device, text) = try await devices.recipient(startOf: rest)
            try await messenger.send(text, to: .device(device))
        case .send: try await sendFiles(rest)
        case .cancel:
            if await !messenger.timeline.cancelTransfers() { output.notice("No files are on their way.") }
            if await messenger.outbox.jobs.contains(where: { $0.summary.state == .waiting && $0.summary.problem != nil }
            ) {
                output.notice("What waits in the outbox stays. \"earshot outbox --cancel NAME\" drops it.")
            }
        case .pair:
            try await rest.isEmpty
                ? messenger.pairing.waitForDevice() : messenger.pairing.pair(with: devices.recipient(named: rest))
            output.notice("Waiting for the other device. /no stops pairing.")
        case .yes, .no: try await messenger.pairing.answer(digitsMatch: command == .yes)
        case .disconnect:
            let id = try await devices.device(named: rest)
            if let other = await conversation(with: id), other.state == .nearby || other.state == .away {
                output.notice("\(other.name.escapedForDisplay) is not in the chat.")
            }
            await messenger.chat.disconnect(.device(id))
        case .visible:
            let wasOn = await messenger.overview.isVisible
            guard let isOn = rest.isEmpty ? !wasOn : Bool(onOrOff: rest) else {
                throw CommandError.usage("Type \(command.form)")
            }
            try await messenger.neighbours.setVisible(isOn)
            output.notice(isOn ? "This device is visible." : "This device is hidden. Those who are here stay.")
        case .history: try await history(rest)
        }
    }

    private func say(_ text: String) async throws {
        guard messenger.chat.members.isEmpty else {
            try await messenger.send(text, to: nil)
            // Other commands take these as answers. Here they may as well be meant for a person.
            if ["y", "n", "yes", "no"].contains(text.lowercased()), let answers = await awaitedAnswers {
                output.notice("That went to the chat. To answer, type \(answers).")
            }
            return
        }
        output.notice(
            await awaitedAnswers.map { "That was not sent. To answer, type \($0)." }
                ?? "Nobody is here yet, so that was not sent. /peers lists whom you can /invite.")
    }

    private var awaitedAnswers: String? {
        get async {
            if await messenger.overview.pairing?.question != nil { return "/yes or /no" }
            return await prompts.isAsking ? "/accept or /decline" : nil
        }
    }

    private func sendFiles(_ rest: String) async throws {
        guard rest.hasPrefix("@") else {
            return try await messenger.send(
                paths(typed: rest, in: context.console.facts.folder), to: messenger.chat.everyone)
        }
        let (device, typed) = try await devices.recipient(startOf: String(rest.dropFirst()))
        guard !typed.isEmpty else { throw CommandError.usage("That needs more: \(ChatLine.Command.send.form)") }
        try await messenger.send(paths(typed: typed, in: context.console.facts.folder), to: .device(device))
    }

    private func listDevices() async {
        let devices = await messenger.overview.conversations.filter { $0.kind == .device && $0.state != .away }
        let width = devices.map(\.name.escapedForDisplay.width).max() ?? 0
        for device in devices {
            let standing = device.warning ?? (device.isPaired ? "paired" : "not paired")
            let state = device.state == .nearby && !device.takesChat ? "nearby, not chatting" : device.stateInWords
            output.notice(
                "  \(device.name.escapedForDisplay.padded(to: width))  \(device.shortID ?? "")  \(standing.padded(to: 10))  \(state)"
            )
        }
        if devices.isEmpty { output.notice("Nobody is nearby. \"earshot doctor\" may say why.") }
    }

    private func history(_ rest: String) async throws {
        if let isOn = Bool(onOrOff: rest) {
            try await messenger.timeline.keepHistory(isOn)
            return output.notice(isOn ? "History is kept." : "No more history is kept. /history clear deletes what is.")
        }
        if rest.lowercased() == "clear" {
            try await messenger.timeline.clear()
            return output.notice("The history is deleted.")
        }
        let latest = await messenger.overview.conversations.max {
            $0.lastTime ?? .distantPast < $1.lastTime ?? .distantPast
        }
        let current = messenger.chat.members.isEmpty ? latest?.id ?? .group : messenger.chat.everyone
        let conversation = rest.isEmpty ? current : .device(try await devices.device(named: rest))
        let entries = try await messenger.timeline.entries(in: conversation, withNotes: false).entries.suffix(
            Self.linesRecalled)
        let labels = Labels(node: messenger.node)
        for entry in entries { output.notice("  \(entry.inOneLine(in: nil, labels: labels))") }
        if entries.isEmpty { output.notice("There are no earlier lines.") }
    }

    private func conversation(with device: PeerID) async -> Conversation? {
        await messenger.overview.conversations.first { $0.id == .device(device) }
    }
}

extension Bool {
    fileprivate init?(onOrOff text: String) {
        guard ["on", "off"].contains(text.lowercased()) else { return nil }
        self = text.lowercased() == "on"
    }
}

/// The commands, broken between words. Where two columns do not fit, each meaning goes below its command.
private func help(width: Int) -> String {
    let rows =
        ChatLine.Command.allCases.map { ($0.form, $0.usage.meaning) } + [
            ("//text", "Send a line that starts with a slash"), ("Tab", "Complete a command, a name or a path"),
        ]
    let column = (rows.map(\.0.width).max() ?? 0) + 2
    let indent = width < 2 * column ? 4 : column
    return rows.flatMap { form, meaning in
        var lines: [String] = []
        for word in meaning.split(separator: " ") {
            if let last = lines.last, last.width + 1 + word.count < width {
                lines[lines.count - 1] += " \(word)"
            } else {
                lines.append((lines.isEmpty && indent == column ? form : "").padded(to: indent) + word)
            }
        }
        return indent == column ? lines : [form] + lines
    }
    .joined(separator: "\n")
}
