import Earshot

/// Makes one attempt at a job: through the chat if its device is a member, and otherwise in a session of its own.
@MainActor
struct Courier {
    let chat: ChatSession
    let transfers: Transfers
    let settings: Messenger.Settings

    /// Whether an attempt has failed only because the device is not there, or not ready.
    static func isAbsence(_ error: any Error) -> Bool {
        let codes: [EarshotError.Code] = [
            .unreachable, .wrongIdentity, .notListening, .disconnected, .timedOut, .notMember, .busy, .sessionFull,
            .suspended,
        ]
        return AppError(error).code == "notFound" || codes.contains { $0 ~= error }
    }

    /// The running programs of a device that are in sight. A new one is a reason to try again.
    func sightings(of device: PeerID) -> Set<Peer> {
        let connected = chat.session.states.current.filter { $0.value == .connected }.keys
        return Set((chat.neighbours.nearby.map(\.peer) + connected).filter { $0.id == device })
    }

    /// - Throws: `notFound` if there is nowhere to try.
    func requireWay(for job: Job) throws {
        if chat.members(in: .device(job.device.id)).isEmpty { _ = try listeners(for: job) }
    }

    /// Returns when the device has it.
    /// - Parameters:
    ///   - job: Its entry is finished here only if files were moved.
    ///   - connected: Called once the device has let this one in.
    func deliver(_ job: Job, connected: () -> Void) async throws {
        if let text = job.text {
            return try await join(for: job, context: []) { session, peer in
                connected()
                do {
                    try await session.sendWithReceipt(ChatText.Private(text: text, job: job.id), to: peer)
                        .waitUntilConfirmed()
                } catch EarshotError.Code.unconfirmed where !session.members.current.contains(peer) {
                    throw EarshotError(.disconnected, "Not confirmed by \(peer.name.escapedForDisplay).")
                }
            }
        }
        try requireWay(for: job)
        let files = try await chat.session.node.selectFiles(job.paths)
        let selection = job.files?.isUpdate == true ? files.asUpdate() : files
        try await join(for: job, context: FileGate.context(for: selection.summary)) { session, peer in
            connected()
            do {
                try await transfers.send(
                    selection, named: Job.offerPrefix + job.id, to: peer, in: session, as: job.entry)
            } catch let error as EarshotError
                where error.code == .declined && error.message.contains(FileGate.arrivedBefore)
            {
                return
            }
        }
    }

    private func listeners(for job: Job) throws -> [any Dialable] {
        try chat.neighbours.listeners(of: job.device.id, taking: job.text == nil ? .files : .text)
    }

    private func join(for job: Job, context: [UInt8], _ send: @MainActor (Session, Peer) async throws -> Void)
        async throws
    {
        // A member that is away may be dead, while another program of that device is in sight.
        let members = chat.members(in: .device(job.device.id))
        if let member = members.first(where: { chat.session.state(of: $0) == .connected })
            ?? (job.waits ? nil : members.first)
        {
            return try await send(chat.session, member)
        }
        let listeners = try listeners(for: job)
        let session = try chat.session.node.openSession(
            admitting: settings.consent.outgoing, options: (job.text == nil ? Ability.files : .text).jobOptions)
        // What the device has confirmed is delivered, however the goodbye goes.
        defer { Task { try? await session.leave() } }
        let peer = try await reach(listeners) {
            try await session.invite($0, context: context, timeout: settings.patience)
        }
        try await send(session, peer)
    }
}
