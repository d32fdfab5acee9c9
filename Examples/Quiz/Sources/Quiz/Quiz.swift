import Earshot
import EarshotGroups
import EarshotGuests
import Foundation

/// A party quiz. The host shows a QR code, and phones and other computers play.
@main
struct Quiz {
    static let folder = URL(filePath: #filePath).appending(path: "../../..").standardized.path

    static func main() async {
        let arguments = Array(CommandLine.arguments.dropFirst())
        guard ["host", "play"].contains(arguments.first), arguments.count <= 2 else {
            fail("Usage: Quiz host [QUESTIONS-FILE]\n       Quiz play [NAME]")
        }
        let (isHost, given) = (arguments[0] == "host", arguments.dropFirst().first)
        do {
            let questions = isHost ? try Question.read(from: given ?? "\(folder)/questions.txt") : []
            try await withNode(service: "quiz", name: isHost ? "Quiz" : given ?? Node.deviceName) { node in
                let session = try node.openSession(admitting: .anyone)
                try await untilStopSignal {
                    guard isHost else { return try await play(in: session) }
                    let guests = try await GuestServer(for: session, serving: "\(folder)/web")
                    try node.advertise()
                    try await Host(session: session, questions: questions).run(showing: guests)
                }
            }
        } catch is CancellationError {
        } catch {
            fail("\(error)")
        }
    }

    /// A player at a terminal.
    static func play(in session: Session) async throws {
        print("Looking for a quiz…")
        let found = await (try session.node.browse().peers).first { !$0.isEmpty }
        guard let nearby = found?.first else { return }
        let host = try await session.invite(nearby)
        let group = Group(session)
        let answering = Task {
            for await line in Terminal.lines() {
                guard let choice = Int(line.trimmingCharacters(in: .whitespaces)) else { continue }
                let answer = Answer(choice: max(choice, 0) - 1, time: group.clock.now)
                let isTaken = try? await session.request(answer, to: host)
                print(isTaken == true ? "Your answer is in." : "That answer does not count.")
            }
        }
        let showing = Task {
            for try await (screen, sender) in group.topic(Screen.self, keeping: .newest) where sender == host {
                Terminal.show(screen.text, "Type a number, and press Enter.")
            }
        }
        for await members in session.members where !members.contains(host) { break }
        answering.cancel()
        showing.cancel()
    }

    static func fail(_ message: String) -> Never {
        FileHandle.standardError.write(Data("\(message)\n".utf8))
        exit(1)
    }
}
