import Earshot

/// Texts and files for single devices, from when they are handed over until they have arrived or are cancelled.
///
/// The service keeps its jobs on the disk, and one for a paired device waits until that is there. Any other job is tried at
/// once, and stays if it fails, so that it can be retried.
@MainActor
public final class Outbox {
    /// What holds the files of a job, if they were copied for it.
    public enum Copy: Sendable {
        /// A folder from ``Outbox/makeFolderForCopy()``.
        case stored(folder: String)
        /// Something that removes them when it is released.
        case held(any Sendable)
    }

    private struct Attempt {
        let task: Task<Void, Never>
        /// Whether the person has cancelled the job, and not only this attempt.
        var isCancelled = false
    }

    /// A device that has jobs.
    private struct Destination {
        var sightings: Set<AnyHashable> = []
        var pause = Duration.zero
        /// Runs out after an attempt that did not reach it.
        var hold: Task<Void, any Error>?
        /// Why that attempt did not, which holds for all of its jobs.
        var problem: String?
    }

    public nonisolated static let mostJobs = 1000
    /// Texts go one at a time, so that they stay in order.
    private static let transfersAtOnce = 4
    /// Between attempts at a device that discovery does not show, such as a hidden one.
    private static let pauses = (first: Duration.seconds(1), longest: Duration.seconds(120))

    /// Oldest first.
    public private(set) var jobs: [Job] = []
    private let store: JobStore?
    private let courier: Courier
    private let neighbours: Neighbours
    private let timeline: Timeline
    private let updates: Updates
    private var attempts: [String: Attempt] = [:]
    private var destinations: [PeerID: Destination] = [:]
    private var held: [String: any Sendable] = [:]
    private var isRunning = false

    private var node: Node { neighbours.node }

    init(settings: Messenger.Settings, courier: Courier, neighbours: Neighbours, timeline: Timeline, updates: Updates)
        throws
    {
        (self.courier, self.neighbours, self.timeline, self.updates) = (courier, neighbours, timeline, updates)
        store = try settings.home.flatMap { settings.isService ? try JobStore(home: $0) : nil }
        for var job in try store?.load() ?? [] {
            if job.state != .failed {
                (job.state, job.problem) =
                    job.waits && job.mayHaveArrived != true ? (.waiting, nil) : (.failed, Entry.stoppedEarly)
            }
            if !timeline.resume(job.entry) {
                job.entry = addEntry(for: job)
                try store?.save(job)
            }
            keep(job)
        }
    }

    func start() {
        isRunning = true
        lookForDevices()
    }

    func stop() async {
        isRunning = false
        for destination in destinations.values { destination.hold?.cancel() }
        for attempt in attempts.values { attempt.task.cancel() }
        while let attempt = attempts.values.first { await attempt.task.value }
        held = [:]
        await courier.leave()
    }

    // MARK: What the person does

    /// Whether a job for this device would wait while it is away.
    public func waits(for device: PeerID) -> Bool { store != nil && node.isPaired(device) }

    /// A place for files that a job is to own. Nil if jobs do not outlast this run.
    public func makeFolderForCopy() -> String? { store.map { "\($0.copies)/\(Job.makeID())" } }

    /// Returns once the job is stored.
    @discardableResult
    public func add(_ content: Job.Content, for id: PeerID, copy: Copy? = nil) throws -> Job {
        guard isRunning else { throw AppError("closed", "Earshot is stopping.") }
        // A failed job that only this run knows of must not crowd out new ones.
        if jobs.count >= Self.mostJobs, store == nil, let failed = jobs.first(where: { $0.state == .failed }) {
            drop(failed)
        }
        guard jobs.count < Self.mostJobs else {
            throw AppError("busy", "The outbox has \(Self.mostJobs) jobs, and takes no more. Cancel some.")
        }
        var job = Job(content, for: Device(id: id, name: neighbours.name(of: .device(id))), waits: waits(for: id))
        if !job.waits { try courier.requireWay(for: job) }
        if case .stored(let folder) = copy { job.copy = folder.split(separator: "/").last.map(String.init) }
        if job.waits { job.problem = destinations[id]?.problem }
        job.entry = addEntry(for: job)
        do { try store?.save(job) } catch {
            timeline.finish(job.entry, throwing: error)
            throw error
        }
        if case .held(let holder) = copy { held[job.id] = holder }
        keep(job)
        lookForDevices()
        return job
    }

    /// Tries a job now, whether it has failed or waits.
    public func retry(_ id: String) throws {
        var job = try job(id)
        destinations[job.device.id]?.hold.take()?.cancel()
        if job.state == .failed {
            (job.state, job.problem, job.needsPIN, job.mayHaveArrived) = (.waiting, nil, nil, nil)
            try store?.save(job)
            keep(job)
        }
        sendWhatIsDue()
    }

    /// One that is being sent ends in a moment. It may turn out to have arrived.
    public func cancel(_ id: String) throws {
        let job = try job(id)
        attempts[id]?.isCancelled = true
        if let attempt = attempts[id] { return attempt.task.cancel() }
        try store?.remove(job)
        drop(job)
    }

    private func job(_ id: String) throws -> Job {
        guard let job = jobs.first(where: { $0.id == id }) else {
            throw AppError("notFound", "The outbox has no such job.")
        }
        return job
    }

    // MARK: Sending

    /// Call it when the devices in sight, or the paired ones, may have changed.
    func lookForDevices() {
        for job in jobs
        where job.waits && job.state != .failed && attempts[job.id] == nil && !node.isPaired(job.device.id) {
            fail(job, "\(job.device.name.escapedForDisplay) is no longer paired.")
        }
        for device in Set(jobs.map(\.device.id)) {
            let (before, now) = (destinations[device]?.sightings ?? [], courier.sightings(of: device))
            destinations[device, default: Destination()].sightings = now
            guard !now.isSubset(of: before) else { continue }
            destinations[device]?.hold.take()?.cancel()
            destinations[device]?.pause = .zero
            // An attempt at where it was last would only run out of time.
            for job in jobs where before.isEmpty && job.device.id == device && job.waits && job.state == .waiting {
                attempts[job.id]?.task.cancel()
            }
        }
        sendWhatIsDue()
    }

    private func sendWhatIsDue() {
        guard isRunning else { return }
        for (device, queue) in Dictionary(grouping: jobs.filter { $0.state != .failed }, by: \.device.id) {
            var due =
                queue.filter { $0.text != nil }.prefix(1) + queue.filter { $0.text == nil }.prefix(Self.transfersAtOnce)
            if courier.takesOneJobAtATime(device) {
                due = queue.contains { attempts[$0.id] != nil } ? [] : queue.prefix(1)
            }
            for job in due where attempts[job.id] == nil && (!job.waits || destinations[device]?.hold == nil) {
                attempts[job.id] = Attempt(task: Task { await attempt(job) })
            }
        }
    }

    private func attempt(_ due: Job) async {
        let (device, sightings) = (due.device.id, courier.sightings(of: due.device.id))
        var (job, failure): (Job, (any Error)?) = (due, nil)
        do {
            try await courier.deliver(due) { isRepeatable in
                (job.state, job.problem, job.mayHaveArrived) = (.sending, nil, isRepeatable ? nil : true)
                if !isRepeatable { try store?.save(job) }
                if isRepeatable, job.text != nil { job.wasSent = true }
                keep(job)
                note(nil, about: device)
            }
        } catch {
            failure = error
        }
        let isCancelled = attempts.removeValue(forKey: job.id)?.isCancelled == true
        let isInterrupted = failure is CancellationError
        switch failure {
        case nil:
            timeline.finish(job.entry, .delivered)
            destinations[device]?.pause = .zero
            remove(job)
        case _ where isCancelled || (!isRunning && store == nil):
            remove(job)
        case let error? where job.waits && ((isInterrupted && job.mayHaveArrived == nil) || Courier.isAbsence(error)):
            let wasStored = job.mayHaveArrived.take() != nil
            (job.state, job.problem) = (.waiting, destinations[device]?.problem)
            if wasStored { reporting { try store?.save(job) } }
            keep(job)
            if !isInterrupted { note(courier.describe(absence: error, of: job.device), about: device) }
            if courier.sightings(of: device).isSubset(of: sightings) { hold(device) }
        case let error?:
            let code = AppError(error).code
            job.needsPIN = code == "pinNeeded" ? true : nil
            if code == "incomplete" { job.hasPartlyArrived = true }
            fail(job, isInterrupted ? Entry.stoppedEarly : AppError(error).message)
        }
        lookForDevices()
    }

    /// Shows on each job that waits for a device why it does, or that it no longer has to.
    private func note(_ problem: String?, about device: PeerID) {
        destinations[device]?.problem = problem
        for var job in jobs
        where job.device.id == device && job.waits && job.state == .waiting && job.problem != problem {
            job.problem = problem
            keep(job)
        }
    }

    private func hold(_ device: PeerID) {
        guard isRunning, var destination = destinations[device], destination.hold == nil else { return }
        destination.pause = min(max(destination.pause * 2, Self.pauses.first), Self.pauses.longest)
        destination.hold = Task { [pause = destination.pause] in
            try await node.clock.sleep(for: pause)
            try Task.checkCancellation()
            destinations[device]?.hold = nil
            sendWhatIsDue()
        }
        destinations[device] = destination
    }

    // MARK: Jobs and their entries

    private func addEntry(for job: Job) -> Entry.ID {
        let entry = Entry(
            conversation: .device(job.device.id), direction: .outgoing, sender: node.peer.name, text: job.text ?? "",
            status: job.state == .failed ? .waiting : job.status, transfer: job.files.map(Transfer.init), job: job.id)
        return timeline.add(entry, name: job.device.name)
    }

    /// Takes a new job, or a later state of one, and shows it.
    private func keep(_ job: Job) {
        if let index = jobs.firstIndex(where: { $0.id == job.id }) { jobs[index] = job } else { jobs.append(job) }
        timeline.change(job.entry) { ($0.status, $0.problem, $0.job) = (job.status, job.problem, job.id) }
        timeline.whenCancelled(job.entry) { [self] in reporting { try cancel(job.id) } }
        updates.changed()
    }

    private func fail(_ job: Job, _ problem: String) {
        var failed = job
        (failed.state, failed.problem) = (.failed, problem)
        reporting { try store?.save(failed) }
        keep(failed)
    }

    private func remove(_ job: Job) {
        reporting { try store?.remove(job) }
        drop(job)
    }

    private func drop(_ job: Job) {
        let mayHaveArrived = job.text != nil && (job.wasSent == true || job.mayHaveArrived == true)
        let problem =
            job.state == .failed
            ? job.problem : mayHaveArrived ? "It had gone out already, and may arrive all the same." : nil
        timeline.finish(job.entry, job.state == .failed ? .failed : .cancelled, problem: problem)
        jobs.removeAll { $0.id == job.id }
        held[job.id] = nil
        if !jobs.contains(where: { $0.device.id == job.device.id }) {
            destinations.removeValue(forKey: job.device.id)?.hold?.cancel()
        }
        updates.changed()
        sendWhatIsDue()
    }

    private func reporting(_ change: () throws -> Void) {
        do { try change() } catch { updates.tell(AppError(error).message, isProblem: true) }
    }
}

extension Job {
    /// Its entry's. Files are `waiting` until they are accepted.
    fileprivate var status: Entry.Status {
        state == .failed ? .failed : state == .waiting && waits ? .queued : text == nil ? .waiting : .sending
    }
}
