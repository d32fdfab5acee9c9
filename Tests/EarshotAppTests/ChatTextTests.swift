import Earshot
import Testing

@testable import EarshotApp

@Suite(.timeLimit(.minutes(10))) struct ChatTextTests {
    private struct Typing: Message {
        static let kind = "earshot.typing"
    }

    @Test func aKindOfALaterVersionIsNoLine() async throws {
        let options = Node.Options(home: .ephemeral, interfaces: ["lo"])
        try await withNode(service: "earshot-test", name: "attic", options: options) { attic in
            try await withNode(service: "earshot-test", name: "kitchen", options: options) { kitchen in
                let (writer, reader) = (
                    try attic.openSession(admitting: .anyone), try kitchen.openSession(admitting: .anyone)
                )
                try await writer.invite(kitchen.link)
                try await writer.send(Typing())
                try await writer.send(ChatText.Private(text: "psst"))
                try await writer.send("hello")
                var lines: [String?] = []
                for try await case .message(let message) in reader.events {
                    lines.append(ChatText(message)?.text)
                    if lines.count == 3 { break }
                }
                #expect(lines == [nil, "psst", "hello"])
            }
        }
    }
}
