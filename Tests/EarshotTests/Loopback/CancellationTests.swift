import Dispatch
import Earshot
import Testing

@Suite struct CancellationTests {
    /// Each cancellation holds its task's lock, so neither may resume the other's task.
    @Test(.timeLimit(.minutes(2))) func tasksThatWaitForOneThingCanBeCancelledAtOnce() async throws {
        let device = try await Device("A")
        for _ in 0..<2000 {
            let tasks = (0..<2).map { _ in Task { try await device.session.firstMember() } }
            await Task.yield()
            await withCheckedContinuation { done in
                DispatchQueue.global().async {
                    DispatchQueue.concurrentPerform(iterations: tasks.count) { tasks[$0].cancel() }
                    done.resume()
                }
            }
            for task in tasks { await #expect(throws: CancellationError.self) { try await task.value } }
        }
        await device.node.shutdown()
    }
}
