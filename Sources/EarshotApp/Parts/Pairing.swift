import Earshot

/// Pairing, which runs only while both people have opened it. One asks with an invitation, and the other's yes opens it there.
@MainActor
public final class Pairing {
    private struct Attempt {
        var progress: PairingProgress
        let isOpenToAnyone: Bool
        var task: Task<Void, Never>?
        var answer: AsyncStream<Bool>.Continuation?
    }

    /// The other side opens pairing as it accepts, so our first try may be a moment early.
    private nonisolated static let triesAfterConsent = 10

    private let node: Node
    private let chat: Session
    private let settings: Messenger.Settings
    private let neighbours: Neighbours
    private let questions: Questions
    private let updates: Updates
    private var door: Session?
    private var attempt: Attempt?

    init(chat: Session, settings: Messenger.Settings, neighbours: Neighbours, questions: Questions, updates: Updates)
        throws
    {
        (node, self.chat, self.settings) = (chat.node, chat, settings)
        (self.neighbours, self.questions, self.updates) = (neighbours, questions, updates)
        // A device that lets in only those it knows shows no stranger's prompt.
        guard settings.isForPerson, settings.consent.groupKey == nil, settings.consent.acceptance != .paired else {
            return
        }
        door = try node.openSession(
            admitting: .asking { [weak self] in await self?.askedToPair($0) ?? false }, options: Ability.pair.jobOptions
        )
    }

    var progress: PairingProgress? { attempt?.progress }

    /// Takes requests until it is cancelled.
    func run() async {
        var events = door?.events.makeAsyncIterator()
        while (try? await events?.next(isolation: MainActor.shared)) != nil {}
        await waitForInterruption()
        attempt?.task?.cancel()
        await Task { try? await door?.leave() }.value
    }

    /// Asks a device to pair, and returns at once. The overview follows the pairing, and a notice tells its end.
    public func pair(with id: PeerID) throws {
        let seen = neighbours.nearby.filter { $0.peer.id == id }
        let known = chat.members.current.filter { $0.id == id }.compactMap(chat.address)
        let waiting = seen.first { $0.abilities.contains(.pair) }
        let asked: (any Dialable)? =
            seen.first { $0.abilities.contains(.chat) }
            ?? (known.isEmpty ? nil : PairedDevice(id: id, name: "", addresses: known))
        let name = neighbours.name(of: .device(id))
        guard let device = waiting ?? asked else {
            throw AppError("notFound", "\(name.escapedForDisplay) takes no pairing now. Run \"earshot pair\" there.")
        }
        try open(PairingProgress(stage: .waiting, name: name, shortID: id.short), to: id) { [node, settings] confirm in
            if waiting == nil { try await Self.askToPair(device, named: name, from: node, within: settings.patience) }
            for _ in 1..<Self.triesAfterConsent {
                do { return try await node.pair(with: device, confirming: confirm) } catch EarshotError.Code
                    .notListening
                {
                    try await node.clock.sleep(for: .milliseconds(100))
                }
            }
            return try await node.pair(with: device, confirming: confirm)
        }
    }

    /// Lets any device pair with this one, as `earshot pair` does.
    public func waitForDevice() throws {
        try open(PairingProgress(stage: .waiting), to: nil) { [node] in try await node.acceptPairing(confirming: $0) }
    }

    /// No also ends a pairing that has no digits yet.
    public func answer(digitsMatch: Bool) throws {
        guard let answer = attempt?.answer.take() else {
            guard !digitsMatch else { throw AppError("notFound", "There are no digits to confirm.") }
            attempt?.task?.cancel()
            return
        }
        answer.yield(digitsMatch)
        if digitsMatch { attempt?.progress.stage = .confirmed }
        updates.changed()
    }

    private nonisolated static func askToPair(
        _ device: any Dialable, named name: String, from node: Node, within time: Duration
    )
        async throws
    {
        do {
            try await node.withSession(admitting: .invited, options: Ability.pair.jobOptions) { session in
                _ = try await session.invite(device, timeout: time)
            }
        } catch EarshotError.Code.notListening {
            throw AppError(
                "notListening", "\(name.escapedForDisplay) takes no such request. Start pairing there first.")
        }
    }

    private func askedToPair(_ invitation: Invitation) async -> Bool {
        let peer = invitation.peer
        if attempt?.isOpenToAnyone == true { return true }
        guard await questions.ask(about: invitation, .pair, wish: "wants to pair") else { return false }
        // Both people may have asked at once.
        if let task = attempt?.task, attempt?.progress.stage == .waiting {
            task.cancel()
            await task.value
        }
        let progress = PairingProgress(stage: .waiting, name: peer.name, shortID: peer.id.short)
        let opening: Void? = try? open(progress, to: peer.id) { [node] confirm in
            let device = try await withTimeout(Questions.usualTimeToAnswer) {
                try await node.acceptPairing(confirming: confirm)
            }
            guard let device else { throw AppError("timedOut", "The pairing with \(peer) was not finished in time.") }
            return device
        }
        if opening == nil { invitation.decline(reason: "it is pairing with another device") }
        return opening != nil
    }

    private func open(
        _ progress: PairingProgress, to expected: PeerID?,
        _ run: @escaping @Sendable (@escaping Node.PairingConfirmation) async throws -> PairedDevice
    ) throws {
        guard attempt == nil else { throw AppError("busy", "A pairing is under way. Finish or cancel it first.") }
        attempt = Attempt(progress: progress, isOpenToAnyone: expected == nil)
        attempt?.task = Task {
            do {
                let device = try await run { code in
                    guard expected == nil || expected == code.peer.id else { return false }
                    return await self.compare(code)
                }
                updates.tell("Paired with \(device.name.escapedForDisplay) (\(device.id.short)).")
            } catch {
                if !(error is CancellationError) { updates.tell(AppError(error).message, isProblem: true) }
            }
            attempt = nil
            try? neighbours.advertisePairing(false)
        }
        try neighbours.advertisePairing(expected == nil)
    }

    private func compare(_ code: PairingCode) async -> Bool {
        let (answers, answer) = AsyncStream<Bool>.makeStream()
        attempt?.answer = answer
        attempt?.progress = PairingProgress(
            stage: .comparing, name: code.peer.name, shortID: Labels(node: node).id(of: code.peer), digits: code.digits,
            device: Device(code.peer))
        updates.changed()
        return await answers.first { @Sendable _ in true } ?? false
    }
}
