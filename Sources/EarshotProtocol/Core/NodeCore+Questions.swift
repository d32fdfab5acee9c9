// Decisions that wait for the app.
extension NodeCore {
    package var pendingQuestions: [Question] { questions.values.map(\.question) }

    /// Says yes. For an invitation, the operation ends when the peer has joined.
    package func accept(_ id: QuestionID, into chosen: SessionID?) -> OperationID {
        guard let (question, connectionID) = questions[id] else { return operation(thatFailed: .peer(.withdrawn)) }
        guard let session = (chosen ?? question.session).flatMap({ sessions[$0] }), session.isOpen else {
            return operation(thatFailed: .closed, peer: question.peer)
        }
        guard let connection = connectionID.flatMap({ connections[$0] }) else {
            withdraw(id)
            consent(toDialling: question.peer.id, in: question.session)
            return operation(thatEndedWith: .done)
        }
        switch connection.phase {
        case .deciding(let request, _):
            let operation = newOperation()
            connection.operation = operation
            admit(request, from: question.peer.id, into: session, on: connection)
            return operation
        case .agreed(let candidate):
            withdraw(candidate.lastCheck.take())
            advanceCandidates(with: question.peer.id)
        default:
            break
        }
        return operation(thatEndedWith: .done)
    }

    package func decline(_ id: QuestionID, text: String) {
        guard let (question, connectionID) = questions[id] else { return }
        withdraw(id)
        if let session = question.session.flatMap({ sessions[$0] }) {
            // Not wanting to invite a peer is no refusal of its own invitation.
            shun(question.peer.id, in: session, as: question.kind == .nearby ? .leftAlone : .declined)
            if question.kind != .nearby { session.declined[question.peer.id.key] = true }
            session.declined.dropOldest(keeping: Limits.prospects)
        }
        if let connection = connectionID.flatMap({ connections[$0] }) { refuse(connection, .declined, text: text) }
    }

    func ask(_ kind: Question.Kind, about request: Request, for session: Session?, on connection: Connection) {
        guard let greeting = connection.greeting else { return }
        let waiting = questions.values.filter { $0.question.kind != .lastCheck }.compactMap {
            $0.connection.flatMap { connections[$0] }
        }
        guard waiting.count(where: { $0.address.host == connection.address.host }) < Limits.questionsForOneHost else {
            return refuse(connection, .busy)
        }
        if waiting.count >= Limits.questions {
            // Invitations that are parked for hours must not lock everyone else out.
            let oldestStranger = waiting.first { $0.greeting.map { !isTrusted($0.peer.id.key) } ?? true }
            refuse(oldestStranger ?? connection, .busy)
            if oldestStranger == nil { return }
        }
        // One question about a peer is enough, and this one has its context.
        if let session { stopAsking(about: greeting.peer.id, in: session) }
        let question = pose(
            kind, about: greeting.peer, for: session, service: greeting.service, invite: request.invite,
            deadline: request.deadline, on: connection)
        connection.phase = .deciding(request, question)
        connection.deadline = after(request.deadline - now)
    }

    /// If the app is being asked about this introduction already, lets the peer's invitation wait for that answer.
    func awaitAnswer(about prospect: Prospect, to request: Request, on connection: Connection) -> Bool {
        guard case .asking(let id) = prospect.consent, let (question, earlier) = questions[id],
            case .introduction = question.kind
        else { return false }
        if let earlier = earlier.flatMap({ connections[$0] }) { refuse(earlier, .withdrawn) }
        questions[id]?.connection = connection.id
        connection.phase = .deciding(request, id)
        connection.deadline = after(request.deadline - now)
        return true
    }

    /// A question that was put before the peer dialled stays.
    func inviterWentAway(from id: QuestionID) {
        guard let question = questions[id]?.question,
            case .asking(id) = question.session.flatMap({ sessions[$0] })?.prospects[question.peer.id]?.consent
        else { return withdraw(id) }
        questions[id]?.connection = nil
    }

    func pose(
        _ kind: Question.Kind, about peer: NamedNode, for session: Session?, service: String,
        invite: Frame.Invite? = nil, deadline: Instant, on connection: Connection? = nil
    ) -> QuestionID {
        let question = Question(
            id: QuestionID(serial: nextSerial()), kind: kind, peer: peer, session: session?.id, service: service,
            purpose: invite?.purpose ?? session?.settings.purpose ?? "", context: invite?.context ?? [],
            deadline: deadline)
        questions[question.id] = (question, connection?.id)
        signal(.questions)
        return question.id
    }

    func withdraw(_ id: QuestionID?) {
        guard let id, questions[id] != nil else { return }
        questions[id] = nil
        signal(.questions)
    }

    func acceptWaitingInvitations(from peer: NodeID, into session: Session) {
        for (question, id) in questions.values where question.peer.id == peer && question.session == session.id {
            guard let connection = id.flatMap({ connections[$0] }), case .deciding(let request, _) = connection.phase
            else { continue }
            admit(request, from: peer, into: session, on: connection)
        }
    }

    /// The app's yes overrules a policy and a bar, but not a group key or the limit.
    private func admit(_ request: Request, from peer: NodeID, into session: Session, on connection: Connection) {
        if case .deciding(_, let question) = connection.phase { withdraw(question) }
        session.prospects[peer]?.consent = .given
        guard session.groupKey == request.provenKey else {
            return refuse(connection, request.provenKey == nil ? .keyRequired : .wrongKey)
        }
        if let reason = obstacle(toAdmitting: peer, into: session) { return refuse(connection, reason) }
        session.barred.remove(peer.key)
        accept(request, into: session, on: connection)
    }
}
