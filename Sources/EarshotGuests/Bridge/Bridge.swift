import Earshot
import EarshotFoundation
import EarshotGroups
import EarshotHTTP
import EarshotLocking

/// The host's end of `earshot.js`, for one visit: carries out each of the page's commands once, and notices its silence.
final class Bridge: Attendant {
    private struct Commands {
        var taken = 0
        /// Kept until the page has heard of them, since an answer can be lost.
        var failures: [Int: Problem] = [:]
    }

    private struct Page {
        var isReady = false
        /// A copy, since commands post events under their lock, and a greeting is made under the feed's.
        var taken = 0
        var isPresent = true
        var isLeaving = false
        var lastHeard = ContinuousClock.now
    }

    private let visit: Visit
    private let hostGroup: Group
    private let run: String?
    private let feed = Feed()
    private let jobs: Jobs
    private let questions: Questions
    private let messages: MessageBridge
    private let group: GroupBridge
    private let files: FileBridge
    private let commands = Lock(Commands())
    private let page = Lock(Page())

    init(for visit: Visit, hostGroup: Group, maps: GuestMaps, options: GuestServer.Options) {
        (self.visit, self.hostGroup) = (visit, hostGroup)
        run = (try? JSONDecoder().decode([String: String].self, from: JSONEncoder().encode(visit.peer)))?["instance"]
        (jobs, questions) = (Jobs(feed: feed), Questions(feed: feed))
        messages = MessageBridge(session: visit.session, feed: feed, jobs: jobs, questions: questions)
        group = GroupBridge(session: visit.session, maps: maps, feed: feed, jobs: jobs)
        files = FileBridge(session: visit.session, jobs: jobs, questions: questions, options: options)
        messages.start()
        files.start()
    }

    // MARK: The visit

    func admitted() {
        jobs.start { try await self.watchForSilence() }
        jobs.start { [self] in
            // The page's first message to all should reach all, and its clock should be set. Neither may keep it out.
            try await race(waitForMembers) { try await Task.sleep(for: .seconds(2)) }
            try await race(waitForLeader) { try await Task.sleep(for: .seconds(3)) }
            page.withLock { $0.isReady = true }
            feed.greet(greeting)
            for await leader in hostGroup.leader {
                try await feed.waitForRoom()
                feed.post(PageEvent(type: .leader, peer: leader))
            }
        }
    }

    /// The host's process may end before the stream does, and the page must not take that for a cut.
    func hostIsLeaving() async {
        let number = feed.post(PageEvent(type: .closing))
        if page.withLock(\.isPresent) { try? await feed.waitUntilReceived(number) }
    }

    func ended(_ ending: Visit.Ending) {
        jobs.cancelAll()
        feed.end(ending)
        files.cancelUploads()
    }

    @Sendable private func waitForMembers() async throws {
        let expected = Set(try await visit.session.waitForGroup())
        // Those that are away or out of reach for the host are so for its guest too.
        let reachable = hostGroup.session.states.current.filter { $1 == .connected }.keys.filter(expected.contains)
        for await members in visit.session.members where reachable.allSatisfy(members.contains) { return }
    }

    @Sendable private func waitForLeader() async { for await leader in hostGroup.leader where leader != nil { return } }

    private func watchForSilence() async throws {
        while true {
            let wakeUp = page.withLock { page in
                guard page.lastHeard + GuestLimits.silence <= .now else { return page.lastHeard + GuestLimits.silence }
                if exchange(&page.isPresent, with: false) { visit.setPresent(false) }
                return .now + GuestLimits.silence
            }
            try await Task.sleep(until: wakeUp)
        }
    }

    private func heard() {
        page.withLock { page in
            page.lastHeard = .now
            if !exchange(&page.isPresent, with: true) { visit.setPresent(true) }
        }
    }

    private func greeting() -> Greeting {
        let (session, (isReady, taken)) = (visit.session, page.withLock { ($0.isReady, $0.taken) })
        return Greeting(
            me: visit.peer, host: hostGroup.session.node.peer, taken: taken, isWaiting: !visit.isAdmitted,
            members: isReady ? session.members.current : nil,
            interrupted: isReady ? session.states.current.filter { $1 == .interrupted }.map(\.key) : [],
            leader: isReady ? hostGroup.leader.current : nil)
    }

    // MARK: Routes

    func handle(_ request: HTTPRequest) throws -> Handling {
        heard()
        if request.route == "GET api/events" { return .respond(openEvents(request)) }
        if request.route == "POST api/here" { return .action(NoFields.self) { _ in } }
        guard visit.isAdmitted else { throw HTTPError(403, "notAccepted", "The host has not let you in yet.") }
        if request.route == "POST api/report" {
            let size = request.headers["content-length"].flatMap { Int($0) } ?? 512 << 10
            return .question(PageReport.self) { try await self.take($0, size: size) }
        }
        guard let handling = try files.handle(request) else { throw HTTPError.notFound }
        return handling
    }

    private func openEvents(_ request: HTTPRequest) -> HTTPResponse {
        let position = request.text("after").flatMap { Int($0) }.map { request.text("run") == run ? $0 : 0 }
        let stream = feed.attach(request.text("page") ?? "", after: position, greeting: greeting)
        if position == nil { questions.pageChanged() }
        return HTTPResponse(.events(stream), type: "text/event-stream")
    }

    private func take(_ report: PageReport, size: Int) async throws -> ReportAnswer {
        guard report.run == run else { throw HTTPError("lost", "That visit has ended.") }
        guard report.commands.count <= GuestLimits.commandsAtOnce, (1..<1 << 53).contains(report.first) else {
            throw HTTPError(
                "invalidArgument", "A report has up to \(GuestLimits.commandsAtOnce) commands, counted from 1.")
        }
        try feed.take(report)
        try await visit.waitForTurn(actions: report.commands.count, bytes: size)
        var answer = commands.withLock { commands in
            commands.failures = commands.failures.filter { $0.key >= report.first }
            for (number, command) in zip(report.first..., report.commands) where number > commands.taken {
                guard !feed.isOverfull, commands.failures.count < GuestLimits.commandsAtOnce else { break }
                commands.taken = number
                do { try carryOut(command.get(), number: number) } catch {
                    commands.failures[number] = error as? Problem ?? Problem(error)
                }
            }
            page.withLock { $0.taken = commands.taken }
            return ReportAnswer(taken: commands.taken, failures: commands.failures)
        }
        if let error = hostGroup.clock.errorBound {
            (answer.time, answer.timeError) = (hostGroup.clock.now, error / .milliseconds(1))
        }
        return answer
    }

    private func carryOut(_ command: PageCommand, number: Int) throws {
        switch command.type {
        case .send: try messages.send(command, number: number)
        case .request: try messages.request(command, number: number)
        case .answer: questions.take(command)
        case .subscribe: try group.subscribe(command)
        case .unsubscribe: try group.unsubscribe(command)
        case .publish: try group.publish(command)
        case .watchMap: try group.watchMap(command)
        case .write: try group.write(command, number: number)
        case .watchPresence: try group.watchPresence(command)
        case .setPresence: try group.setPresence(command, number: number)
        case .leave:
            if !page.withLock({ exchange(&$0.isLeaving, with: true) }) { jobs.start { await self.leave(number) } }
        }
    }

    private func leave(_ number: Int) async {
        await visit.leave { problem in
            feed.post(PageEvent(type: .result, number: number, problem: problem.map(Problem.init)))
        }
    }
}
