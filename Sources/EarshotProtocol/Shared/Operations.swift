/// What callers have started and wait for: how to cancel each, and its outcome until that is taken.
final class Operations {
    private let deadlines: Deadlines
    private let outlet: Outlet
    private var cancellers: [OperationID: () -> Void] = [:]
    private var outcomes: [OperationID: (outcome: Outcome, whenReported: (() -> Void)?)] = [:]
    private var forgotten: Set<OperationID> = []
    private var lastSerial = 0

    init(deadlines: Deadlines, outlet: Outlet) {
        self.deadlines = deadlines
        self.outlet = outlet
    }

    func begin() -> OperationID {
        lastSerial += 1
        return OperationID(serial: lastSerial)
    }

    /// The closure must see to it that the operation is completed.
    func whenCancelled(_ operation: OperationID, _ cancel: @escaping () -> Void) { cancellers[operation] = cancel }

    func ended(with outcome: Outcome) -> OperationID {
        let operation = begin()
        outcomes[operation] = (outcome, nil)
        return operation
    }

    func failed(_ cause: Failure.Cause, peer: NamedNode? = nil) -> OperationID {
        ended(with: .failed(Failure(cause, peer: peer)))
    }

    /// An operation that only lets time pass, on whichever clock drives the core.
    func pause(for duration: Duration) -> OperationID {
        let (operation, alarm) = (begin(), Alarm(deadlines))
        let end = { [unowned self] (outcome: Outcome) in
            alarm.retire()
            complete(operation, outcome)
        }
        alarm.ring = { end(.done) }
        alarm.after(duration)
        whenCancelled(operation) { end(.failed(Failure(.cancelled))) }
        return operation
    }

    /// `whenReported` runs once the outcome is on its way to the app.
    func complete(_ operation: OperationID?, _ outcome: Outcome, whenReported: (() -> Void)? = nil) {
        guard let operation else { return }
        cancellers[operation] = nil
        guard forgotten.remove(operation) == nil else { return }
        outcomes[operation] = (outcome, whenReported)
        outlet.signal(.operation(operation))
    }

    func cancel(_ operation: OperationID) { cancellers.removeValue(forKey: operation)?() }

    func outcome(of operation: OperationID) -> Outcome? {
        outcomes[operation]?.whenReported?()
        return outcomes[operation]?.outcome
    }

    func dropOutcome(of operation: OperationID) -> Outcome? { outcomes.removeValue(forKey: operation)?.outcome }

    func forget(_ operation: OperationID) {
        if dropOutcome(of: operation) == nil { forgotten.insert(operation) }
    }
}
