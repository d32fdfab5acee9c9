import EarshotProtocol

extension Session {
    /// Offers files to a member and sends them. It returns when the member has stored, verified and synced all of them.
    ///
    /// Eight transfers to one member run at once, and more wait. One that runs waits out an interruption. After an
    /// error or a cancellation the receiver keeps what it has, out of sight, and sending the same files again from the
    /// same identity goes on from there.
    /// - Parameters:
    ///   - selection: From ``Node/selectFiles(_:)``.
    ///   - name: For the receiving app to know the offer by; at most 255 bytes.
    ///   - member: The receiver.
    ///   - timeout: For the member's answer to the offer.
    ///   - progress: Called once the offer is accepted, and then as the receiver writes.
    /// - Returns: What arrived.
    /// - Throws: `incomplete` if any entry was skipped, with what did arrive in ``EarshotError/transfer``; `declined`,
    ///   `timedOut`, `notListening`, `diskFull`, `storage` or `disconnected`.
    public func sendFiles(
        _ selection: FileSelection, named name: String = "", to member: Peer, timeout: Duration = .seconds(120),
        progress: @escaping @Sendable (TransferProgress) -> Void = { _ in }
    ) async throws -> TransferResult {
        try Validate.shortText(name, as: "An offer's name")
        let stream = try await open(.files, named: name, header: selection.listing.offer.encoded, to: member)
        return try await TransferSender(listing: selection.listing, stream: stream).run(
            timeout: timeout, progress: progress)
    }
}
