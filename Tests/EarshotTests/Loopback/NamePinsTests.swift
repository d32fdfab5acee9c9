import EarshotFoundation
import Testing

@testable import Earshot

/// People keep this file across updates. Never make the fixture again: add one for each new format.
@Suite(.timeLimit(.minutes(10))) struct NamePinsTests {
    private static let fixture = StoredFormatTests.fixtures.appending(path: "names.json")
    private static let pins = [("nas", "ab"), ("Küche \"2\"", "0f")].map {
        NamePins.Pin(name: $0, id: PeerID(String(repeating: $1, count: 32))!)
    }

    @Test func formatOneOpensWhole() async throws {
        #expect(try await NamePins(folder: StoredFormatTests.fixtures.path).all() == Self.pins)
    }

    @Test func formatOneIsWhatIsWritten() async throws {
        try await withTemporaryFolder { root in
            try await NamePins(folder: root).update { $0 = Self.pins }
            let written = try Data(contentsOf: URL(filePath: "\(root)/names.json"))
            #expect(try written == Data(contentsOf: Self.fixture))
        }
    }

    @Test(arguments: [
        (": 1", ": 2", "from a later Earshot"), (": 1", ": 0", "no format 0"), ("\"nas\"", "\"\"", "not a name"),
        ("\"names\"", "\"name\"", "is missing"), ("\"abab", "\"ab", "not a peer ID"), ("]", "", "not JSON"),
    ])
    func aLaterOrDamagedFileIsRefusedAndLeftAlone(old: String, new: String, cause: String) async throws {
        try await withTemporaryFolder { root in
            let text = try String(contentsOf: Self.fixture, encoding: .utf8).replacing(old, with: new)
            let file = URL(filePath: "\(root)/names.json")
            try Data(text.utf8).write(to: file)
            let error = await #expect(throws: EarshotError.self) { try await NamePins(folder: root).update { $0 = [] } }
            #expect(error?.message.contains(cause) == true)
            #expect(try String(contentsOf: file, encoding: .utf8) == text)
        }
    }

    @Test func pinsMadeAtOnceAreAllKept() async throws {
        try await withTemporaryFolder { root in
            try await withThrowingDiscardingTaskGroup { group in
                for number in 0..<16 {
                    let pin = NamePins.Pin(name: "device \(number)", id: Self.pins[0].id)
                    group.addTask { try await NamePins(folder: root).update { $0.append(pin) } }
                }
            }
            #expect(try await NamePins(folder: root).all().count == 16)
        }
    }
}
