import Earshot
import EarshotApp
import FoundationEssentials

enum ShowOutbox: ServiceCommand {
    static let cancel = Option(name: "cancel", value: "ID", help: "Drop this job")
    static let retry = Option(name: "retry", value: "ID", help: "Try this job now")
    static let syntax = Syntax(
        name: "outbox", summary: "List what waits to be delivered",
        details: "\"earshot send --queue\" adds a job. The start of an ID is enough.", options: [cancel, retry])

    static func run(_ context: Context) async throws {
        let arguments = context.arguments
        guard let home = context.home else {
            throw CommandError.usage("With --ephemeral nothing is kept, so there is no outbox.")
        }
        guard !arguments.has(cancel) || !arguments.has(retry) else {
            throw CommandError.usage("Give --cancel or --retry, not both.")
        }
        let hasService = try ServiceSocket.connect(home: home) != nil
        if try await context.runInService(self, canRunAlone: !hasService && !arguments.has(retry)) { return }
        guard let id = arguments.text(cancel) else {
            let jobs = try storedJobs(in: home)
            list(jobs, on: context.output)
            if !jobs.isEmpty { context.output.notice("The service does not run, so nothing is being delivered.") }
            return
        }
        try withExtendedLifetime(ServiceLock(home: home)) {
            let job = try job(id, among: storedJobs(in: home))
            try cancelStoredJob(job, in: home)
            context.output.show(job, state: "cancelled")
        }
    }

    static func run(_ context: Context, in service: Service) async throws {
        try await run(context, with: service.messenger)
    }

    @MainActor private static func run(_ context: Context, with messenger: Messenger) async throws {
        let outbox = messenger.outbox
        if let typed = context.arguments.text(cancel) {
            let job = try job(typed, among: outbox.jobs)
            try outbox.cancel(job.id)
            await messenger.updates.wait { !outbox.jobs.contains { $0.id == job.id } }
            try Task.checkCancellation()
            guard try messenger.timeline.entry(job.entry)?.status != .delivered else {
                throw CommandError(code: "notFound", message: "It is too late: that job has just been delivered.")
            }
            context.output.show(job, state: "cancelled")
        } else if let typed = context.arguments.text(retry) {
            let id = try job(typed, among: outbox.jobs).id
            try outbox.retry(id)
            list(outbox.jobs.filter { $0.id == id }, on: context.output)
        } else {
            list(outbox.jobs, on: context.output)
        }
    }

    private static func list(_ jobs: [Job], on output: Output) {
        for job in jobs { output.show(job, state: job.summary.state.rawValue) }
        if jobs.isEmpty, !output.isJSON { output.notice("The outbox is empty.") }
    }

    private static func job(_ typed: String, among jobs: [Job]) throws -> Job {
        let name = PeerName(text: typed)
        let matching = jobs.filter { !name.text.isEmpty && $0.id.hasPrefix(name.text.lowercased()) }
        guard matching.count <= 1 else {
            throw CommandError(code: "ambiguous", message: "\(name.quoted) fits several jobs. Give more of the ID.")
        }
        guard let job = matching.first else {
            throw CommandError(
                code: "notFound",
                message: "The outbox has no job \(name.quoted). \"earshot outbox\" lists those that it has.")
        }
        return job
    }
}

extension Output {
    fileprivate func show(_ job: Job, state: String) {
        let summary = job.summary
        let problem = state == "cancelled" ? nil : summary.problem
        result(
            "job",
            [
                "id": .string(job.id), "peer": .peer(job.device), "state": .string(state),
                "label": .string(summary.label),
                "queued": .number(Int64(summary.queued.timeIntervalSince1970 * 1000)), "problem": .text(problem),
            ],
            text:
                "\(job.id.prefix(8))  \(state.padded(to: 7))  to \(job.device.name.escapedForDisplay): \(summary.label)\(problem.map { "\n          \($0)" } ?? "")"
        )
    }
}
