import Earshot
import EarshotGroups
import EarshotGuests

/// Asks the questions, and keeps the score. Phones and computers are all the same to it.
actor Host {
    static let timeToAnswer = Duration.seconds(20)

    private let session: Session
    private let group: Group
    private let questions: [Question]
    private var screen = Screen()
    private var answers: [PeerID: Answer] = [:]
    private var countdown: Task<Void, any Error>?
    private var link: GuestLink?

    init(session: Session, questions: [Question]) {
        (self.session, group, self.questions) = (session, Group(session), questions)
        screen.rounds = questions.count
    }

    func run(showing guests: GuestServer) async throws {
        session.handle(Answer.self) { answer, player in await self.take(answer, from: player) }
        async let _ = followPlayers()
        async let _ = followLinks(of: guests)
        for await _ in Terminal.lines() {
            switch screen.stage {
            case .asking: reveal()
            case .over: return
            case .lobby, .revealing: askNext()
            }
        }
    }

    private func followPlayers() async {
        for await players in session.members {
            // A player who has points keeps them, and may come back.
            screen.scores.removeAll { score in score.points == 0 && !players.contains { $0.id == score.id } }
            for player in players where !screen.scores.contains(where: { $0.id == player.id }) {
                screen.scores.append(Screen.Score(id: player.id, name: player.name))
            }
            publish()
        }
    }

    private func followLinks(of guests: GuestServer) async {
        for await link in guests.links {
            self.link = link
            publish()
        }
    }

    private func askNext() {
        defer { publish() }
        guard screen.round < questions.count else {
            screen.stage = .over
            return
        }
        let (question, deadline) = (questions[screen.round], group.clock.now.advanced(by: Self.timeToAnswer))
        screen = Screen(
            stage: .asking, round: screen.round + 1, rounds: questions.count, question: question.text,
            choices: question.choices, deadline: deadline,
            scores: screen.scores.map { Screen.Score(id: $0.id, name: $0.name, points: $0.points) })
        answers = [:]
        countdown = Task {
            try await group.clock.sleep(until: deadline)
            if screen.stage == .asking, screen.deadline == deadline { reveal() }
        }
    }

    private func take(_ answer: Answer, from player: Peer) -> Bool {
        guard screen.stage == .asking, answers[player.id] == nil, screen.choices.indices.contains(answer.choice),
            let index = screen.scores.firstIndex(where: { $0.id == player.id })
        else { return false }
        // The time is the player's own word, so it is believed for one second at most.
        answers[player.id] = Answer(
            choice: answer.choice, time: max(answer.time, group.clock.now.advanced(by: .seconds(-1))))
        screen.scores[index].hasAnswered = true
        let isAnyoneThinking = session.states.current.contains { $1 == .connected && answers[$0.id] == nil }
        if isAnyoneThinking { publish() } else { reveal() }
        return true
    }

    /// A right answer is worth 500 points, and up to 500 more for being quick.
    private func reveal() {
        countdown?.cancel()
        (screen.stage, screen.rightChoice) = (.revealing, questions[screen.round - 1].rightChoice)
        for (index, score) in screen.scores.enumerated() {
            guard let answer = answers[score.id], let deadline = screen.deadline else { continue }
            let timeLeft = min(max(answer.time.duration(to: deadline) / Self.timeToAnswer, 0), 1)
            screen.scores[index].choice = answer.choice
            screen.scores[index].gain = answer.choice == screen.rightChoice ? 500 + Int(500 * timeLeft) : 0
            screen.scores[index].points += screen.scores[index].gain
        }
        screen.scores.sort { $0.points > $1.points }
        publish()
    }

    private func publish() {
        _ = try? group.topic(Screen.self, keeping: .newest).publish(screen)
        let invitation = "Scan this to play, and go on past the browser's warning:\n\(link?.description ?? "")"
        let next = screen.stage == .over ? "end" : screen.stage == .asking ? "show the answer" : "go on"
        Terminal.show(
            screen.text, screen.stage == .lobby ? invitation : "To join late: \(link?.url ?? "")",
            "Press Enter to \(next).")
    }
}
