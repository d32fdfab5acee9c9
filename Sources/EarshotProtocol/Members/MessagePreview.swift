/// A copy of the small messages that are next for one reader, which it may hand to the app without the core.
///
/// The core must be told how many were taken before it does anything else. An acknowledgement is due meanwhile, so that is soon.
package struct MessagePreview {
    /// Credit goes back only when the core is told.
    private static let most = 256

    package let sender: NamedNode
    package let count: Int
    private var messages: MessageRun

    /// The last of a run is left to the core, which has more to do then.
    init?(of run: MessageRun, from sender: NamedNode) {
        guard run.count > 2 else { return nil }
        (self.sender, count, messages) = (sender, min(Self.most, run.count - 1), run)
    }

    package mutating func next() -> Payload? { messages.popFirst() }
}
