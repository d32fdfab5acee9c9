import Earshot

struct Pairing {
    var progress: PairingProgress
    let isOpenToAnyone: Bool
    var task: Task<Void, Never>?
    var answer: AsyncStream<Bool>.Continuation?
}

// Pairing runs only while both people have opened it. One asks with an invitation, and the other's yes opens it there.
extension Messenger {
    /// The other side opens pairing as it accepts, so our first try may be a moment early.
    private static let triesAfterConsent = 10

    /// Asks a device to pair, and returns at once. The overview follows the pairing, and a notice tells its end.
    public func pair(with id: PeerID) throws {
        let seen = nearby.filter { $0.peer.id == id }
        let known = members.filter { $0.id == id }.compactMap { try? chat.address(of: $0) }
        let waiting = seen.first { $0.abilities.contains(.pair) }
        let asked: (any Dialable)? =
            seen.first { $0.abilities.contains(.chat) }
            ?? (known.isEmpty ? nil : PairedDevice(id: id, name: "", addresses: known))
        let name = name(of: .device(id))
        guard let device = waiting ?? asked else {
            throw AppError("notFound", "\(name.escapedForDisplay) takes no pairing now. Run \"earshot pair\" there.")
        }
        try open(PairingProgress(stage: .waiting, name: name, shortID: id.short), to: id) { [node, settings] confirm in
            if waiting == nil { try await Self.askToPair(device, named: name, from: node, within: settings.patience) }
            for _ in 1..<Self.triesAfterConsent {
                do { return try await node.pair(with: device, confirming: confirm) } catch EarshotError.Code
                    .notListening
                {
                    try await Task.sleep(for: .milliseconds(100))
                }
            }
            return try await node.pair(with: device, confirming: confirm)
        }
    }

    /// Lets any device pair with this one, as `earshot pair` does.
    public func waitForPairing() throws {
        try open(PairingProgress(stage: .waiting), to: nil) { [node] in try await node.acceptPairing(confirming: $0) }
    }

    /// No also ends a pairing that has no digits yet.
    public func answerPairing(digitsMatch: Bool) throws {
        guard let answer = pairing?.answer.take() else {
            guard !digitsMatch else { throw AppError("notFound", "There are no digits to confirm.") }
            pairing?.task?.cancel()
            return
        }
        answer.yield(digitsMatch)
        if digitsMatch { pairing?.progress.stage = .confirmed }
        changed()
    }

    public func forget(_ id: PeerID) async throws { try await node.forget(id) }

    /// A device that lets in only those it knows shows no stranger's prompt.
    func openPairingDoor() throws -> [Session] {
        guard settings.consent.groupKey == nil, settings.consent.acceptance != .paired else { return [] }
        return [
            try node.openSession(admitting: .asking { await self.askedToPair($0) }, options: Ability.pair.jobOptions)
        ]
    }

    private static func askToPair(_ device: any Dialable, named name: String, from node: Node, within time: Duration)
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
        if pairing?.isOpenToAnyone == true { return true }
        guard await ask(peer, .pair, wish: "wants to pair", timeLeft: invitation.timeLeft) else { return false }
        // Both people may have asked at once.
        if let task = pairing?.task, pairing?.progress.stage == .waiting {
            task.cancel()
            await task.value
        }
        let progress = PairingProgress(stage: .waiting, name: peer.name, shortID: peer.id.short)
        let opening: Void? = try? open(progress, to: peer.id) { [node] confirm in
            let device = try await withTimeout(Self.usualTimeToAnswer) {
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
        guard pairing == nil else { throw AppError("busy", "A pairing is under way. Finish or cancel it first.") }
        pairing = Pairing(progress: progress, isOpenToAnyone: expected == nil)
        pairing?.task = Task {
            do {
                let device = try await run { code in
                    guard expected == nil || expected == code.peer.id else { return false }
                    return await self.compare(code)
                }
                tell("Paired with \(device.name.escapedForDisplay) (\(device.id.short)).")
            } catch {
                if !(error is CancellationError) { tell(AppError(error).message, isProblem: true) }
            }
            pairing = nil
            try? advertise()
        }
        try advertise()
    }

    private func compare(_ code: PairingCode) async -> Bool {
        let (answers, answer) = AsyncStream<Bool>.makeStream()
        pairing?.answer = answer
        pairing?.progress = PairingProgress(
            stage: .comparing, name: code.peer.name, shortID: Labels(node: node).id(of: code.peer), digits: code.digits)
        changed()
        return await answers.first { _ in true } ?? false
    }
}
