import Earshot
import EarshotApp

/// `/send` in a chat: offers files to every member, while the chat goes on.
actor ChatFiles {
    private let session: Session
    private let output: Output
    private var running: [Int: Task<Void, Never>] = [:]
    private var lastSerial = 0

    init(session: Session, output: Output) {
        self.session = session
        self.output = output
    }

    func send(_ typed: String) {
        let members = session.members.current
        guard !members.isEmpty else { return output.notice("Nobody is here yet, so nothing was offered.") }
        let paths = paths(typed: typed)
        lastSerial += 1
        running[lastSerial] = Task { [serial = lastSerial] in
            do {
                let selection = try await session.node.selectFiles(paths)
                output.notice("Offering \(selection.summary.label)…")
                await withDiscardingTaskGroup { group in
                    for member in members { group.addTask { await self.send(selection, to: member) } }
                }
            } catch {
                output.error(CommandError(error))
            }
            running[serial] = nil
        }
    }

    /// Says whether there were any.
    func cancelTransfers() -> Bool {
        for task in running.values { task.cancel() }
        return !running.isEmpty
    }

    /// Cancelling the wait cancels the transfers.
    func waitUntilSent() async {
        let tasks = Array(running.values)
        if !tasks.isEmpty, !Task.isCancelled { output.notice("Waiting for the files to be sent. Ctrl-C leaves now.") }
        await withTaskCancellationHandler {
            for task in tasks { await task.value }
        } onCancel: {
            for task in tasks { task.cancel() }
        }
    }

    private nonisolated func send(_ selection: FileSelection, to member: Peer) async {
        let report = TransferReport(peer: member, output: output, showsBar: false)
        do {
            _ = report.sent(
                try await toleratingSkips { try await session.sendFiles(selection, to: member) { report.update($0) } })
        } catch is CancellationError {
            output.error(CommandError(code: "interrupted", message: "The transfer to \(member) is unfinished."))
        } catch {
            output.error(CommandError(error))
        }
    }
}
