/// One operation that waits on several members, each of which proceeds by itself.
final class Fanout {
    let operation: OperationID
    private let context: Context
    private var alarm: Alarm?
    /// Starts at one, for the code that sets it up.
    private var outstanding = 1
    private var missed: [Failure] = []
    /// The losses that `missed` tells of. They count as reported once the app has that outcome.
    private var reported: [Loss.Part] = []

    init(_ context: Context) {
        self.context = context
        operation = context.operations.begin()
    }

    /// The closure must settle every member that is still waited for.
    func givesUp(after timeout: Duration?, by giveUp: @escaping (Failure.Cause) -> Void) {
        context.operations.whenCancelled(operation) { giveUp(.cancelled) }
        guard let timeout else { return }
        alarm = Alarm(context.deadlines)
        alarm?.ring = { giveUp(.timedOut) }
        alarm?.after(timeout)
    }

    /// Waits for one more member.
    func extended() -> Fanout {
        outstanding += 1
        return self
    }

    func miss(_ failure: Failure) { missed.append(failure) }

    func willReport(_ part: Loss.Part) {
        guard let last = reported.last, last.loss === part.loss, last.places.upperBound == part.places.lowerBound else {
            return reported.append(part)
        }
        reported[reported.count - 1] = Loss.Part(
            loss: part.loss, places: last.places.lowerBound..<part.places.upperBound)
    }

    /// One member is through, or was missed.
    func settle(missed failure: Failure? = nil) {
        if let failure { miss(failure) }
        outstanding -= 1
        guard outstanding == 0 else { return }
        alarm?.retire()
        context.operations.complete(operation, missed.isEmpty ? .done : .missed(missed)) { [reported] in
            for part in reported { part.markReported() }
        }
    }
}
