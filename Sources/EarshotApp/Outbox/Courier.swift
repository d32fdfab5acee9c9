import Earshot

/// Makes one attempt at a job: through the chat if its device is a member, and otherwise over a link of its own.
@MainActor
struct Courier {
    private let chat: ChatSession
    private let transfers: Transfers
    private let localSend: LocalSendDesk
    private let textLinks: JobLinks
    private let fileLinks: JobLinks

    /// Open the sessions that take texts and files first, so that invitations go to those.
    init(chat: ChatSession, transfers: Transfers, localSend: LocalSendDesk, settings: Messenger.Settings) throws {
        (self.chat, self.transfers, self.localSend) = (chat, transfers, localSend)
        textLinks = try JobLinks(for: .text, on: chat.session.node, settings: settings)
        fileLinks = try JobLinks(for: .files, on: chat.session.node, settings: settings)
    }

    func leave() async { for links in [textLinks, fileLinks] { await links.leave() } }

    /// Whether an attempt has failed only because the device is not there, or not ready.
    static func isAbsence(_ error: any Error) -> Bool {
        let codes: [EarshotError.Code] = [
            .unreachable, .wrongIdentity, .notListening, .disconnected, .timedOut, .notMember, .busy, .sessionFull,
            .suspended,
        ]
        return AppError(error).code == "notFound" || codes.contains { $0 ~= error }
    }

    func describe(absence error: any Error, of device: Device) -> String {
        sightings(of: device.id).isEmpty || EarshotError.Code.unreachable ~= error
            ? "\(device.name.escapedForDisplay) is not in reach." : AppError(error).message
    }

    /// The running programs of a device that are in sight. A new one is a reason to try again.
    func sightings(of device: PeerID) -> Set<AnyHashable> {
        let connected = chat.session.states.current.filter { $0.value == .connected }.keys
        let peers = (chat.neighbours.nearby.map(\.peer) + connected).filter { $0.id == device }
        return Set(peers.map(AnyHashable.init) + [localSend.device(device)].compactMap { $0.map(AnyHashable.init) })
    }

    /// LocalSend has one session, and refuses whatever comes during it.
    func takesOneJobAtATime(_ device: PeerID) -> Bool { localSend.device(device) != nil }

    /// - Throws: `notFound` if there is nowhere to try.
    func requireWay(for job: Job) throws {
        if localSend.device(job.device.id) == nil, chat.members(in: .device(job.device.id)).isEmpty {
            _ = try listeners(for: job)
        }
    }

    /// Returns when the device has it.
    /// - Parameters:
    ///   - job: Its entry is finished here only if files were moved.
    ///   - connected: Called before anything is sent, with whether the device would know the job if it came again.
    func deliver(_ job: Job, connected: (_ isRepeatable: Bool) throws -> Void) async throws {
        if let device = localSend.device(job.device.id) {
            try connected(false)
            do { return try await localSend.deliver(job, to: device) } catch let error as EarshotError
                where [.disconnected, .timedOut].contains(error.code)
            {
                // It may have arrived, so only the person can decide to send it again.
                throw AppError("unconfirmed", error.message)
            }
        }
        if let text = job.text {
            return try await join(for: job, context: []) { session, peer in
                try connected(true)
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
        let selection = job.files?.isUpdate == true || job.hasPartlyArrived == true ? files.asUpdate() : files
        try await join(for: job, context: FileGate.context(for: selection.summary)) { session, peer in
            try connected(true)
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
        try await (job.text == nil ? fileLinks : textLinks).use(
            job.device.id, at: { try listeners(for: job) }, context: context, send)
    }
}
