import Earshot

/// Gives a transfer's result even if entries were skipped, for a caller that reports those itself.
public func toleratingSkips(_ transfer: () async throws -> TransferResult) async throws -> TransferResult {
    do { return try await transfer() } catch let error as EarshotError {
        guard let result = error.transfer else { throw error }
        return result
    }
}

extension TransferResult {
    /// For a person; nil if an update has kept no two versions of anything.
    public var keptBothInWords: String? {
        guard let first = keptBoth.first else { return nil }
        let more = keptBoth.count > 1 ? " and \(keptBoth.count - 1) more" : ""
        return
            "Both versions are kept of \(first.escapedForDisplay)\(more): the one that was there was not this sender's to replace. The new one has a number."
    }
}
