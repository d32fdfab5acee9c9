import Earshot

/// Gives a transfer's result even if entries were skipped, for a caller that reports those itself.
public func toleratingSkips(_ transfer: () async throws -> TransferResult) async throws -> TransferResult {
    do { return try await transfer() } catch let error as EarshotError {
        guard let result = error.transfer else { throw error }
        return result
    }
}

extension TransferResult {
    /// For a person: a sentence for each of the first few entries that an update has stored beside another.
    public var keptBothInWords: [String] {
        let (shown, isReceiver) = (keptBoth.prefix(10), !paths.isEmpty)
        let sentences = shown.map(\.escapedForDisplay).map { path in
            isReceiver
                ? "The new version is stored as \(path), beside what had its name."
                : "The receiver has kept its own \(path), and stored the new version beside it under a numbered name."
        }
        return sentences + (keptBoth.count > shown.count ? ["So it is for \(keptBoth.count - shown.count) more."] : [])
    }
}
