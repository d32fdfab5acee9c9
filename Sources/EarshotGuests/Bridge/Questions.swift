import EarshotLocking

/// The events that wait for the page's answer: members' requests, and the steps of a transfer.
final class Questions: Sendable {
    private let feed: Feed
    /// By the numbers of their events.
    private let open = Lock<[Int: (kind: PageEvent.Kind, answer: AsyncStream<PageCommand>.Continuation)]>([:])

    init(feed: Feed) { self.feed = feed }

    /// Cancelling withdraws it.
    /// - Returns: The event's number, and the page's JSON.
    /// - Throws: The page's ``Problem``.
    func ask(_ event: PageEvent) async throws -> (number: Int, json: [UInt8]) {
        try await feed.waitForRoom()
        let (answers, answer) = AsyncStream<PageCommand>.makeStream()
        let number = open.withLock { open in
            let number = feed.post(event)
            open[number] = (event.type, answer)
            return number
        }
        guard let command = await answers.first(where: { _ in true }) else {
            withdraw(number)
            throw CancellationError()
        }
        if let problem = command.problem { throw problem }
        return (number, command.payload ?? [])
    }

    /// Tells the page that nothing more will come of an event.
    func withdraw(_ number: Int) {
        open.withLock { $0[number] = nil }
        feed.post(PageEvent(type: .withdrawn, number: number))
    }

    func take(_ answer: PageCommand) {
        if let number = answer.event { open.withLock { $0.removeValue(forKey: number) }?.answer.yield(answer) }
    }

    /// What the last page had begun, no other can finish. The rest, the new page is sent again.
    func pageChanged() {
        let problem = Problem(code: "disconnected", message: "its page was reloaded or closed")
        for (number, question) in open.withLock({ Array($0) })
        where !question.kind.needsVerdict || feed.isSettled(number) {
            take(PageCommand(type: .answer, event: number, problem: problem))
        }
    }
}
