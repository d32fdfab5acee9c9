import Earshot
import EarshotApp
import EarshotFoundation

enum ShowOutbox: ServiceCommand {
    static let cancel = Option(name: "cancel", value: "ID", help: "Drop this job")
    static let retry = Option(name: "retry", value: "ID", help: "Try this job now")
    static let syntax = Syntax(
        name: "outbox", summary: "List what waits to be delivered",
        details: "\"earshot send --queue\" adds a job. For ID, its start is enough; or give a device's name, or all.",
        options: [cancel, retry, .pin])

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
            for job in try jobs(id, among: storedJobs(in: home)) {
                try cancelStoredJob(job, in: home)
                context.output.show(job, state: "cancelled")
            }
        }
    }

    static func run(_ context: Context, in service: Service) async throws {
        try await run(context, with: service.messenger)
    }

    @MainActor private static func run(_ context: Context, with messenger: Messenger) async throws {
        let outbox = messenger.outbox
        if let typed = context.arguments.text(cancel) {
            let chosen = try jobs(typed, among: outbox.jobs)
            for job in chosen.reversed() { try outbox.cancel(job.id) }
            await messenger.updates.wait { !outbox.jobs.contains { job in chosen.contains { $0.id == job.id } } }
            try Task.checkCancellation()
            var lateness: [String] = []
            for job in chosen {
                let entry = try messenger.timeline.entry(job.entry)
                if entry?.status != .delivered { context.output.show(job, state: "cancelled") }
                if let words = entry?.status == .delivered
                    ? "It has just been delivered." : entry?.status == .cancelled ? entry?.problem : nil
                {
                    lateness.append("\(job.id.prefix(8)): \(words)")
                }
            }
            guard lateness.isEmpty else {
                throw CommandError(code: "unconfirmed", message: lateness.joined(separator: " "))
            }
        } else if let typed = context.arguments.text(retry) {
            let chosen = try jobs(typed, among: outbox.jobs)
            let ids = chosen.map(\.id)
            if let pin = context.arguments.text(.pin) {
                for job in chosen where job.summary.needsPIN { messenger.localSend.use(pin: pin, for: job.device.id) }
            }
            for id in ids { try outbox.retry(id) }
            list(outbox.jobs.filter { ids.contains($0.id) }, on: context.output)
        } else {
            list(outbox.jobs, on: context.output)
        }
    }

    private static func list(_ jobs: [Job], on output: Output) {
        for job in jobs { output.show(job, state: job.summary.state.rawValue) }
        if jobs.isEmpty, !output.isJSON { output.notice("The outbox is empty.") }
    }

    private static func jobs(_ typed: String, among jobs: [Job]) throws -> [Job] {
        let name = PeerName(text: typed)
        let byID = jobs.filter { !name.text.isEmpty && $0.id.hasPrefix(name.text.lowercased()) }
        let byDevice = jobs.filter { name.text.lowercased() == "all" || name.text.isSameName(as: $0.device.name) }
        guard byID.count + min(byDevice.count, 1) <= 1 else {
            throw CommandError(code: "ambiguous", message: "\(name.quoted) fits several jobs. Give more of the ID.")
        }
        guard !byID.isEmpty || !byDevice.isEmpty else {
            throw CommandError(
                code: "notFound",
                message: "The outbox has no job \(name.quoted). \"earshot outbox\" lists those that it has.")
        }
        return byID + byDevice
    }
}

extension Output {
    fileprivate func show(_ job: Job, state: String) {
        let summary = job.summary
        let step = job.summary.needsPIN ? " Give it with --retry and --pin." : ""
        let problem = state == "cancelled" ? nil : summary.problem.map { $0 + step }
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
