import Earshot
import EarshotApp

/// The lines above the one that is being typed: questions, transfers, and who is around.
struct ChatStatus {
    private struct Running {
        var entry: Entry
        /// From when bytes began to flow.
        var start: (time: ContinuousClock.Instant, bytes: Int64)?
    }

    /// Of prompts, and of transfers.
    private static let mostShown = 3

    var overview: Overview?
    private var transfers: [Running] = []
    private var unconfirmed: Set<Entry.ID> = []
    private var lastLine: Entry.ID = 0
    private var lastMark: String?

    /// Says whether it is a transfer that has just begun.
    mutating func follow(_ entry: Entry) -> Bool {
        if entry.direction == .outgoing, entry.transfer == nil { lastLine = max(lastLine, entry.id) }
        guard entry.status != .queued else {
            transfers.removeAll { $0.entry.id == entry.id }
            unconfirmed.remove(entry.id)
            if entry.id == lastLine { lastMark = nil }
            return false
        }
        guard let transfer = entry.transfer else {
            guard entry.direction == .outgoing else { return false }
            if entry.status.isFinal { unconfirmed.remove(entry.id) } else { unconfirmed.insert(entry.id) }
            guard entry.id == lastLine else { return false }
            lastMark =
                entry.status == .delivered
                ? "✓ delivered\(entry.recipientsInWords ?? "")" : "✗ \(entry.status.rawValue)"
            return false
        }
        guard let index = transfers.firstIndex(where: { $0.entry.id == entry.id }) else {
            if !entry.status.isFinal { transfers.append(Running(entry: entry)) }
            return !entry.status.isFinal
        }
        transfers[index].entry = entry
        transfers[index].start = transfers[index].start ?? (.now, transfer.bytes)
        if entry.status.isFinal { transfers.remove(at: index) }
        return false
    }

    var lines: [LineEditor.StatusLine] {
        guard let overview else { return [] }
        let questions =
            overview.prompts.prefix(Self.mostShown).map { prompt in
                let left = max(0, Int(prompt.expires.timeIntervalSinceNow.rounded(.up)))
                return
                    "\(left) s to /accept or /decline: \(prompt.name.escapedForDisplay) (\(prompt.shortID ?? "")) \(prompt.wish)"
            }
            + [overview.pairing.map { $0.question ?? "Pairing: waiting for the other device. /no stops it." }]
            .compactMap(\.self)
        return questions.map { .init(text: $0, isUrgent: true) }
            + (transfers.prefix(Self.mostShown).map(bar) + [summary(of: overview)]).map { .init(text: $0) }
    }

    private func bar(of running: Running) -> String {
        guard let transfer = running.entry.transfer else { return "" }
        let arrow = running.entry.direction == .incoming ? "↓" : "↑"
        let name = (transfer.items.first?.name.escapedForDisplay ?? "").cut(toWidth: 20)
        guard running.entry.status == .sending, let start = running.start else { return "\(arrow) \(name)  waiting…" }
        let seconds = start.time.duration(to: .now) / .seconds(1)
        let rate = seconds > 0.2 ? Double(transfer.bytes - start.bytes) / seconds : 0
        return "\(arrow) \(name)  \(TransferReport.bar(bytes: transfer.bytes, total: transfer.total, rate: rate))"
    }

    private func summary(of overview: Overview) -> String {
        let devices = overview.conversations.filter { $0.kind == .device && $0.state != .away }
        let queued = overview.outbox.count { $0.state == .waiting && $0.problem != nil }
        let list = { (title: String, devices: [Conversation]) in
            devices.isEmpty ? nil : "\(title): \(devices.map(\.tag).joined(separator: ", "))"
        }
        return [
            unconfirmed.isEmpty ? lastMark : "… sending \(unconfirmed.count)",
            overview.isVisible
                ? nil : overview.isListedByAnotherProgram ? "Hidden, but shown by another program" : "Hidden",
            queued == 0 ? nil : "\(queued) in the outbox",
            list("Here", devices.filter(\.state.isMember)), list("Nearby", devices.filter { !$0.state.isMember }),
            devices.isEmpty ? "Nobody is nearby" : nil,
        ]
        .compactMap(\.self).joined(separator: " · ")
    }
}

extension Conversation {
    var stateInWords: String {
        state == .reconnecting || state == .inviting
            ? "\(state.rawValue)…" : isOnBluetooth ? "over Bluetooth" : isRelayed ? "through a relay" : state.rawValue
    }

    fileprivate var tag: String {
        let isPlain = (state == .connected && !isOnBluetooth && !isRelayed) || state == .nearby
        let marks = [warning ?? (isPaired ? "paired" : nil), isPlain ? nil : stateInWords].compactMap(\.self)
        return name.escapedForDisplay + (marks.isEmpty ? "" : " (\(marks.joined(separator: ", ")))")
    }
}

extension PairingProgress {
    /// Nil unless the person is to compare digits.
    var question: String? {
        guard stage == .comparing, let digits else { return nil }
        return
            "Pairing: \(digits.prefix(3)) \(digits.suffix(3)). The same on \((name ?? "").escapedForDisplay) (\(shortID ?? ""))? /yes or /no"
    }
}

extension Entry {
    /// Who has a line to the group, as in " to a and b". Nil if nobody has, or it is no such line.
    var recipientsInWords: String? {
        deliveredTo.flatMap { $0.isEmpty ? nil : " to \($0.map(\.escapedForDisplay).listed)" }
    }
}
