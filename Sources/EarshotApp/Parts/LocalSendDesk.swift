import Earshot
import EarshotLocalSend

/// The app's dealings with LocalSend devices, while that is switched on.
@MainActor
public final class LocalSendDesk {
    /// Called when the devices in sight have changed.
    var devicesChanged: () -> Void = {}
    private let settings: Messenger.Settings
    private let neighbours: Neighbours
    private let questions: Questions
    private let lines: IncomingLines
    private let timeline: Timeline
    private let updates: Updates
    private let tasks = Tasks()
    private let switching = Turns()
    private var localSend: LocalSend?
    /// Those that the person has typed in this run.
    private var pins: [PeerID: String] = [:]

    init(
        settings: Messenger.Settings, neighbours: Neighbours, questions: Questions, lines: IncomingLines,
        timeline: Timeline,
        updates: Updates
    ) {
        (self.settings, self.neighbours, self.questions) = (settings, neighbours, questions)
        (self.lines, self.timeline, self.updates) = (lines, timeline, updates)
        neighbours.visibilityChanged = { [weak self] in self?.localSend?.setVisible($0) }
    }

    public var isOn: Bool { localSend != nil }

    /// Cancelling does not stop the change.
    public func set(_ isOn: Bool) async throws {
        try await switching.take { [self] in
            if isOn { try await start() } else { await stop() }
            updates.changed()
        }
    }

    /// Looks again, since LocalSend's app shows itself only when it starts or is asked.
    public func refresh() { localSend?.announce() }

    public func trust(_ id: PeerID) async throws {
        guard let device = device(id), device.isEncrypted else {
            throw AppError("notFound", "That is no LocalSend device with a certificate that is nearby.")
        }
        guard Labels(node: neighbours.node).warning(about: device) == nil else {
            throw AppError(
                "invalidArgument", "A paired device has that name. Forget that one first, or rename this one.")
        }
        try await neighbours.node.trust(PairedDevice(id: id, name: device.name))
    }

    public func use(pin: String, for id: PeerID) { pins[id] = String(pin.filter { !$0.isWhitespace }) }

    func device(_ id: PeerID) -> LocalSendDevice? { neighbours.localSendDevices.first { $0.id == id } }

    func deliver(_ job: Job, to device: LocalSendDevice) async throws {
        guard let localSend else { throw AppError("notFound", "LocalSend is off.") }
        var options = LocalSend.SendingOptions(pin: pins[device.id], patience: settings.patience)
        options.allowsPlainHTTP = settings.allowsPlainHTTP
        if let text = job.text { return try await localSend.send(text, to: device, options: options) }
        let selection = try await neighbours.node.selectFiles(job.paths)
        let news = TransferNews(
            entry: job.entry, peer: Device(localSend: device), isIncoming: false, stage: .began(selection.summary.label)
        )
        updates.publish(.transfer(news))
        let (steps, step) = AsyncStream<Int64>.makeStream(bufferingPolicy: .bufferingNewest(1))
        let showing = Task { await show(steps, of: selection.summary.byteCount, news) }
        let outcome: LocalSendOutcome
        do { outcome = try await localSend.send(selection, to: device, options: options) { step.yield($0) } } catch {
            step.finish()
            updates.publish(.transfer(news.at(.failed(error))))
            throw error
        }
        step.finish()
        await showing.value
        updates.publish(.transfer(news.at(.endedWithLocalSend(outcome))))
        if outcome.failure is CancellationError { throw CancellationError() }
        if let problem = outcome.problem { throw AppError("failed", problem) }
    }

    private func start() async throws {
        guard localSend == nil else { return }
        let gate = try LocalSendGate(
            node: neighbours.node, consent: settings.consent, folder: settings.folder,
            largest: settings.largestTransfer, owner: self)
        let started = try await LocalSend(node: neighbours.node, recipient: gate, isVisible: neighbours.isVisible)
        localSend = started
        if !neighbours.isVisible { started.setVisible(false) }
        tasks.start { [self] in
            for await devices in started.changes { list(devices) }
            list([])
        }
    }

    private func stop() async {
        await localSend.take()?.stop()
        await tasks.waitUntilEnded()
    }

    private func list(_ devices: [LocalSendDevice]) {
        guard exchange(&neighbours.localSendDevices, with: devices) != devices else { return }
        devicesChanged()
        updates.changed()
    }

    private func show(_ steps: AsyncStream<Int64>, of total: Int64, _ news: TransferNews) async {
        for await bytes in steps {
            timeline.advance(news.entry) { $0.bytes = bytes }
            updates.publish(.transfer(news.at(.progress(bytes: bytes, total: total))))
        }
    }
}

extension LocalSendDesk: LocalSendGate.Owner {
    public func objection(from sender: Device, about kind: Prompt.Kind, wish: String) async -> String? {
        await questions.ask(sender, kind, wish: wish, timeLeft: nil) { _ in } ? nil : ""
    }

    public func warn(_ text: String, about sender: Device) {
        updates.publish(.notice(Notice(text: text, isProblem: true, code: "declined", peer: sender)))
    }

    public func takesOneMore() -> Bool { true }

    public func keep(_ text: String, from sender: Device) throws { try lines.receive(text, from: sender) }

    public func follow(_ arrival: Arrival) {
        let offer = arrival.offer
        let entry = Entry(
            conversation: .device(offer.id), direction: .incoming, sender: offer.name, status: .sending,
            transfer: offer.transfer)
        let news = TransferNews(
            entry: timeline.add(entry, name: offer.name), peer: Device(localSend: offer), isIncoming: true,
            stage: .began(offer.label))
        timeline.whenCancelled(news.entry, arrival.cancel)
        updates.publish(.transfer(news))
        tasks.start { [self] in
            await show(arrival.progress, of: offer.byteCount, news)
            let outcome = await arrival.outcome
            let stored = Transfer(fileCount: outcome.fileCount, total: outcome.byteCount, storedAt: outcome.paths)
            let isCancelled = outcome.failure is CancellationError
            timeline.finish(
                news.entry, isCancelled ? .cancelled : outcome.failure == nil ? .delivered : .failed,
                problem: isCancelled && outcome.fileCount == 0 ? nil : outcome.problem, transfer: stored)
            updates.publish(.transfer(news.at(.endedWithLocalSend(outcome))))
        }
    }
}
