import Dispatch
import Earshot
import EarshotFoundation
import EarshotHTTP
import EarshotLocking

/// Answers LocalSend devices. Any number may send at once, so one that stalls holds up nobody.
final class Routes: Site {
    /// Who has made a request, as far as that is known.
    private struct Caller: Equatable {
        let host: String
        let fingerprint: String?
        let isTrusted: Bool

        static func == (first: Caller, second: Caller) -> Bool {
            (first.host, first.fingerprint) == (second.host, second.fingerprint)
        }
    }

    /// An offer, from when its headers have come until its files have.
    private struct Slot {
        let caller: Caller
        /// Whether its JSON may take more memory than a usual request's.
        let isLarge: Bool
        var deciding: Task<HTTPResponse, any Error>?
        var arrival: Arrival?
    }

    private static let most = (offers: 64, ofOneHost: 4, large: 4)

    private let node: Node
    private let presence: Presence
    private let directory: Directory
    private let recipient: (any LocalSendRecipient)?
    /// Nil once it is stopping.
    private let slots = Lock<[String: Slot]?>([:])
    private let requests = DispatchGroup()

    init(node: Node, presence: Presence, directory: Directory, recipient: (any LocalSendRecipient)?) {
        (self.node, self.presence, self.directory, self.recipient) = (node, presence, directory, recipient)
    }

    var asksForCertificate: Bool { true }

    func admits(_ remote: SocketEnd, at local: SocketEnd) -> Bool { presence.interface(for: remote, at: local) != nil }

    func disclose(_ error: any Error) -> HTTPError { HTTPError(error).forStranger }

    /// Returns when what is whole has been stored.
    func stop() async {
        let open = slots.withLock { $0.take() }?.values
        for slot in open ?? [:].values { end(slot, because: CancellationError()) }
        for slot in open ?? [:].values { _ = await slot.arrival?.outcome }
        // The answer to a last file may still be on its way, and without it the sender would report a failure.
        _ = try? await blocking { [requests] _ in requests.wait(timeout: .now() + 1) == .success }
    }

    func handle(_ request: HTTPRequest) async throws -> Handling {
        requests.enter()
        request.whenEnded { [requests] in requests.leave() }
        let isTrusted = request.clientFingerprint.flatMap(PeerID.init).map(node.isPaired) ?? false
        let caller = Caller(host: request.remote.host, fingerprint: request.clientFingerprint, isTrusted: isTrusted)
        // A web page in a browser on this network must not be able to send.
        guard let interface = presence.interface(for: request.remote, at: request.local),
            presence.isVisible || isTrusted,
            request.headers["origin"] == nil
        else { throw HTTPError(403, "declined", "Rejected") }
        guard request.path.count == 4, request.path.starts(with: Wire.api) else { throw HTTPError.notFound }
        switch (request.method, request.path.last) {
        case ("GET", "info"):
            return .respond(try .json(presence.shown.info))
        case ("POST", "register"):
            return .question(DeviceInfo.self) { [self] in
                await hear($0, from: caller, on: interface)
                return presence.shown.info
            }
        case ("POST", "prepare-upload"):
            let key = try reserveSlot(for: caller, request)
            return .deliberate(limit: CheckedOffer.mostBytes) { [self] body in
                let checked = try await blocking { _ in try CheckedOffer(body) }
                await hear(checked.info, from: caller, on: interface)
                return try await decide(checked, from: caller, in: key)
            }
        case ("POST", "upload"):
            guard let session = request.text("sessionId"), let id = request.text("fileId"),
                let token = request.text("token")
            else {
                throw HTTPError("invalidArgument", "Missing parameters")
            }
            guard
                let arrival = slots(of: caller).compactMap(\.arrival).first(where: { $0.permit.sessionId == session }),
                arrival.permit.files[id] == token
            else { throw HTTPError(403, "notFound", "Invalid token or address") }
            return .stream(try arrival.begin(id, length: request.headers["content-length"].flatMap { Int64($0) }))
        case ("POST", "cancel"):
            // A sender that still waits for the answer has no session's ID yet.
            for slot in slots(of: caller) where slot.arrival?.permit.sessionId == request.text("sessionId") {
                end(slot, because: EarshotError(.disconnected, "The sender has cancelled."))
                _ = await slot.arrival?.outcome
            }
            return .respond(try .json([String: String]()))
        default:
            throw HTTPError.notFound
        }
    }

    private func hear(_ claim: DeviceInfo, from caller: Caller, on interface: String) async {
        var info = claim
        info.announce = false
        await directory.hear(info, from: caller.host, on: interface)
    }

    private func slots(of caller: Caller) -> [Slot] {
        slots.withLock { $0?.values.filter { $0.caller == caller } } ?? []
    }

    private func end(_ slot: Slot, because error: any Error) {
        slot.deciding?.cancel()
        slot.arrival?.end(later: error)
    }

    private func reserveSlot(for caller: Caller, _ request: HTTPRequest) throws -> String {
        let (key, isLarge) = (Secret().text, request.headers["content-length"].flatMap { Int($0) } ?? .max > 256 << 10)
        try slots.withLock { slots in
            guard let all = slots?.values, let recipient else { throw HTTPError(403, "notListening", "Rejected") }
            guard !isLarge || caller.isTrusted || recipient.hearsStrangers else {
                throw HTTPError(403, "declined", "Rejected")
            }
            // Strangers cannot use up the room of trusted devices.
            let open = all.filter { $0.caller.isTrusted == caller.isTrusted }
            let (own, large) = (open.filter { $0.caller.host == caller.host }, open.filter(\.isLarge))
            guard open.count < Self.most.offers, own.count < Self.most.ofOneHost,
                !isLarge || (large.count < Self.most.large && !own.contains(where: \.isLarge))
            else { throw HTTPError(429, "busy", "Too many requests") }
            slots?[key] = Slot(caller: caller, isLarge: isLarge)
        }
        request.whenEnded { [self] in slots.withLock { if $0?[key]?.arrival == nil { $0?[key] = nil } } }
        return key
    }

    private func decide(_ checked: CheckedOffer, from caller: Caller, in key: String) async throws -> HTTPResponse {
        let deciding = Task { try await answer(checked, from: caller, in: key) }
        if slots.withLock({ $0?[key]?.deciding = deciding }) == nil { deciding.cancel() }
        return try await withTaskCancellationHandler {
            try await deciding.value
        } onCancel: {
            deciding.cancel()
        }
    }

    private func answer(_ checked: CheckedOffer, from caller: Caller, in key: String) async throws -> HTTPResponse {
        let proved = caller.fingerprint.flatMap(PeerID.init)
        let id = proved ?? node.unprovedID(for: "\(caller.host) \(checked.info.name)")
        let offer = LocalSendOffer(
            id: id, name: node.name(of: id, calling: checked.info.name), hasCertificate: proved != nil,
            text: checked.text,
            names: checked.names, fileCount: checked.files.count, entryCount: checked.entryCount,
            byteCount: checked.byteCount)
        guard let recipient else { throw HTTPError(403, "notListening", "Rejected") }
        if let reason = await recipient.objection(to: offer) {
            throw HTTPError(403, "declined", reason.isEmpty ? "Rejected" : reason)
        }
        if let text = checked.text {
            try await recipient.keep(text, of: offer)
            return .noContent
        }
        let arrival = try await blocking { _ in try Arrival(checked, as: offer, into: recipient.folder) }
        if slots.withLock({ $0?[key]?.arrival = arrival }) == nil { arrival.cancel() }
        await recipient.follow(arrival)
        Task {
            let watch = Task { try await arrival.watchForStall() }
            _ = await arrival.outcome
            watch.cancel()
            slots.withLock { $0?[key] = nil }
        }
        return try .json(arrival.permit)
    }
}
