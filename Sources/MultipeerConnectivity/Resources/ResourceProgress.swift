internal import Earshot
internal import EarshotLocking

/// Foundation's one `cancellationHandler` is the app's to set, so cancelling is caught here instead.
final class ResourceProgress: Progress, @unchecked Sendable {
    private let onCancel = Lock<(isCancelled: Bool, action: (@Sendable () -> Void)?)>((false, nil))

    init(parent: Progress?, bytes: Int64) {
        super.init(parent: parent, userInfo: nil)
        // With a total of 0, a `Progress` never counts as finished.
        totalUnitCount = max(1, bytes)
        isCancellable = true
    }

    override func cancel() {
        super.cancel()
        onCancel.withLock { exchange(&$0, with: (true, nil)) }.action?()
    }

    func cancels(_ task: Task<Void, Never>) {
        let isCancelled = onCancel.withLock { state in
            state.action = { task.cancel() }
            return state.isCancelled
        }
        if isCancelled { task.cancel() }
    }

    /// It stays short of the whole until the resource is stored.
    func update(_ progress: TransferProgress) {
        if totalUnitCount != max(1, progress.totalByteCount) { totalUnitCount = max(1, progress.totalByteCount) }
        completedUnitCount = min(progress.completedByteCount, totalUnitCount - 1)
    }

    func finish() { completedUnitCount = totalUnitCount }
}
