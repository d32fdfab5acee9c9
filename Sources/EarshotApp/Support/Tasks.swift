/// Work that its owner waits for when it stops.
@MainActor
final class Tasks {
    private var running: [Int: Task<Void, Never>] = [:]
    private var lastNumber = 0

    @discardableResult
    func start(_ work: @escaping @MainActor () async -> Void) -> Task<Void, Never> {
        lastNumber += 1
        let task = Task { [number = lastNumber] in
            await work()
            running[number] = nil
        }
        running[lastNumber] = task
        return task
    }

    func cancel() { for task in running.values { task.cancel() } }

    func waitUntilEnded() async { while let task = running.values.first { await task.value } }
}
