import Earshot

/// Tells the faces what happens.
@MainActor
public final class Updates {
    /// Changes that come together make one overview.
    private static let overviewDelay = Duration.milliseconds(15)

    var makeOverview: () -> Overview? = { nil }
    private let clock: NodeClock
    private var observers: [(number: Int, wantsOverviews: Bool, show: @MainActor (Update) -> Void)] = []
    private var lastNumber = 0
    private var lastOverview: Overview?
    private var isOverviewDue = false

    init(clock: NodeClock) { self.clock = clock }

    /// The observer gets the overview and the open questions now, and then every update, in order. While it blocks, the app waits.
    ///
    /// Each overview costs work for every device in sight, so later ones are made only while someone `wantsOverviews`.
    /// - Returns: A number for ``stopObserving(_:)``.
    @discardableResult
    public func observe(wantsOverviews: Bool = true, _ observer: @escaping @MainActor (Update) -> Void) -> Int {
        publishOverview()
        lastNumber += 1
        observers.append((lastNumber, wantsOverviews, observer))
        if let lastOverview {
            for update in [.overview(lastOverview)] + lastOverview.prompts.map(Update.asked) { observer(update) }
        }
        return lastNumber
    }

    public func stopObserving(_ number: Int) { observers.removeAll { $0.number == number } }

    /// Returns when the condition holds after an update, or the task is cancelled.
    public func wait(until condition: () -> Bool) async {
        let (changes, change) = AsyncStream<Void>.makeStream(bufferingPolicy: .bufferingNewest(1))
        let observer = observe { _ in change.yield() }
        defer { stopObserving(observer) }
        for await _ in changes where condition() { break }
    }

    public func tell(_ text: String, isProblem: Bool = false) {
        publish(.notice(Notice(text: text, isProblem: isProblem)))
    }

    func publish(_ update: Update) {
        for observer in observers { observer.show(update) }
    }

    /// Something in the overview may be different now.
    func changed() {
        guard observers.contains(where: \.wantsOverviews), !exchange(&isOverviewDue, with: true) else { return }
        Task {
            try? await clock.sleep(for: Self.overviewDelay)
            isOverviewDue = false
            publishOverview()
        }
    }

    private func publishOverview() {
        guard let current = makeOverview(), exchange(&lastOverview, with: current) != current else { return }
        publish(.overview(current))
    }
}
