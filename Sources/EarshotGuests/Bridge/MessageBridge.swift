import Earshot
import EarshotFoundation
import EarshotHTTP

/// Carries a session's events, messages and requests between a stand-in and its page.
struct MessageBridge: Sendable {
    let session: Session
    let feed: Feed
    let jobs: Jobs
    let questions: Questions

    // MARK: To the page

    func start() {
        session.handleOtherRequests { [questions] kind, json, sender in
            do {
                return try await questions.ask(PageEvent(type: .request, peer: sender, name: kind).with(body: json))
                    .json
            } catch let problem as Problem {
                throw problem.json.map { JSONFailure(json: Array($0.utf8)) } ?? Refusal(problem.message) as any Error
            }
        }
        jobs.start {
            try await session.forwardEvents { pending in
                try await feed.waitForRoom()
                if case .message(let message) = pending.event, message.bytes.count > GuestLimits.messageToBrowser {
                    return pending.refuse(reason: "a browser takes messages of up to 1 MiB")
                }
                if let event = PageEvent(pending.event) { feed.post(event, confirming: pending) }
            }
        }
    }

    // MARK: From the page

    /// Each recipient has a backlog of its own, so one that is stalled keeps the message from nobody else.
    func send(_ command: PageCommand, number: Int) throws {
        let payload = try command.checkedPayload()
        let message =
            try command.name != nil
            ? EncodedMessage(payload, kind: command.checkedName())
            : command.text?.encodedMessage() ?? payload.encodedMessage()
        if command.confirm == true { try jobs.requireRoomForCommand() }
        var (receipts, failures) = ([Receipt](), [any Error]())
        for member in Set(command.to ?? session.members.current) {
            do {
                receipts.append(try session.sendWithReceipt(message, to: member, backlog: GuestLimits.backlog))
            } catch EarshotError.Code.notMember where command.to == nil {
                continue
            } catch {
                failures.append(error)
            }
        }
        guard !receipts.isEmpty || !failures.isEmpty else {
            throw HTTPError("noMembers", "There is nobody to send to.")
        }
        try Self.report(failures)
        guard command.confirm == true else { return }
        try jobs.start(command: number) { [receipts] in
            var failures: [any Error] = []
            for receipt in receipts { do { try await receipt.waitUntilConfirmed() } catch { failures.append(error) } }
            try Self.report(failures)
            return nil
        }
    }

    func request(_ command: PageCommand, number: Int) throws {
        let (kind, json) = (try command.checkedName(), try command.checkedPayload())
        guard let member = command.to?.first else { throw HTTPError("invalidArgument", "A request needs a member.") }
        let timeout = Duration.milliseconds(command.timeout ?? 30_000)
        try jobs.start(command: number) {
            let reply: [UInt8]
            do {
                reply = try await session.request(kind: kind, json: json, to: member, timeout: timeout)
            } catch EarshotError.Code.notListening {
                throw Problem(
                    code: "notListening", message: "\(member) has no handler for \"\(kind)\" requests.", peers: [member]
                )
            }
            guard reply.count <= GuestLimits.messageToBrowser else {
                throw HTTPError("tooLarge", "The reply has \(reply.count) bytes, and a browser takes up to 1 MiB.")
            }
            return reply
        }
    }

    /// One error, which names all who were missed.
    private static func report(_ failures: [any Error]) throws {
        guard var problem = failures.first.map(Problem.init) else { return }
        problem.peers = failures.flatMap { ($0 as? EarshotError)?.peers ?? [] }
        throw problem
    }
}

extension PageEvent {
    fileprivate init?(_ event: SessionEvent) {
        switch event {
        case .message(let message):
            self.init(type: .message, peer: message.sender, name: message.kind, text: message.text)
            if name != nil { self = with(body: message.bytes) } else if text == nil { bytes = Data(message.bytes) }
        case .joined(let peer): self.init(type: .joined, peer: peer)
        case .interrupted(let peer): self.init(type: .interrupted, peer: peer)
        case .resumed(let peer): self.init(type: .resumed, peer: peer)
        case .left(let peer, let departure):
            self.init(type: .left, peer: peer, cause: departure.cause.rawValue, count: departure.unconfirmedCount)
        default: return nil
        }
    }
}
