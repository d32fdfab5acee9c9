import Earshot

/// Takes the chat's events and single texts. A line is confirmed once it is in the history, or written out by a face that does so.
@MainActor
final class IncomingLines {
    private static let linesInOneCommit = 256

    private let settings: Messenger.Settings
    private let timeline: Timeline
    private let receipts: Receipts
    private let updates: Updates
    private let tasks = Tasks()
    private var transcript: Transcript

    init(node: Node, settings: Messenger.Settings, timeline: Timeline, receipts: Receipts, updates: Updates) {
        (self.settings, self.timeline, self.receipts, self.updates) = (settings, timeline, receipts, updates)
        transcript = Transcript(node: node)
    }

    /// It goes on until the sessions are left, so that whatever was confirmed to its sender has been shown.
    func start(chat: Session, door: TextDoor) {
        tasks.start { try? await chat.handleEvents(inBatchesOf: Self.linesInOneCommit) { self.take(&$0) } }
        tasks.start { [self] in
            await door.takeTexts(unlessIn: receipts) { line, sender in
                try receive(line.text, from: Device(sender), receipt: Receipts.Key(line, from: sender))
            }
        }
    }

    func waitUntilEnded() async { await tasks.waitUntilEnded() }

    /// A text from outside the chat.
    /// - Throws: A `Refusal` if it could not be kept.
    func receive(_ text: String, from sender: Device, receipt: Receipts.Key? = nil) throws {
        let entry = Entry(
            conversation: .device(sender.id), direction: .incoming, sender: sender.name, text: text, status: .delivered)
        let isStored =
            settings.isForPerson && timeline.add([.init(entry: entry, name: sender.name, receipt: receipt)]).areKept
        if let reason = handOver(.text(text, from: sender), refusal: nil, isStored: isStored) { throw Refusal(reason) }
    }

    private func take(_ batch: inout EventBatch) {
        var fresh: [(index: Int, line: ChatText?, receipt: Receipts.Key?, reading: Transcript.Reading)] = []
        for (index, event) in batch.enumerated() {
            var (line, receipt): (ChatText?, Receipts.Key?)
            if case .message(let message) = event {
                line = ChatText(message)
                receipt = line.flatMap { Receipts.Key($0, from: message.sender) }
                if line == nil { batch.refuse(at: index, reason: ChatText.unknownKind) }
                if line == nil || receipt.map(receipts.contains) == true { continue }
            }
            fresh.append((index, line, receipt, settings.isForPerson ? transcript.read(event, line: line) : .init()))
        }
        let new = fresh.flatMap { each in
            each.reading.entries.map {
                Timeline.New(entry: $0, name: $1, receipt: each.reading.refusal == nil ? each.receipt : nil)
            }
        }
        let isStored = !new.isEmpty && timeline.add(new).areKept
        for (index, line, receipt, reading) in fresh {
            guard case .message(let message) = batch[index], let line else {
                updates.publish(.chat(batch[index]))
                continue
            }
            if let reason = handOver(.line(line, from: message.sender), refusal: reading.refusal, isStored: isStored) {
                batch.refuse(at: index, reason: reason)
            } else if let receipt {
                receipts.insert(receipt)
            }
        }
    }

    /// Tells the faces of a line, unless it is lost anyway. Gives the reason if it is.
    private func handOver(_ update: Update, refusal: String?, isStored: Bool) -> String? {
        let notStored = refusal ?? "it could not store the line"
        guard let areLinesWrittenOut = settings.areLinesWrittenOut else {
            guard refusal == nil, isStored else { return notStored }
            updates.publish(update)
            return nil
        }
        updates.publish(update)
        // With no history, the face is all that would have kept it.
        if areLinesWrittenOut() || (refusal == nil && isStored && timeline.isKept) { return nil }
        return settings.isForPerson ? notStored : "its output is closed or full"
    }
}
