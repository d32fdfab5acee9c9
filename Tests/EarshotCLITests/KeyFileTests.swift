import EarshotFoundation
import Testing

@testable import Earshot
@testable import EarshotCLI

/// People keep a group's key for years. Never make this fixture again: add one for each new format.
@Suite struct KeyFileTests {
    private static let fixture = URL(filePath: #filePath).deletingLastPathComponent()
        .appending(path: "Fixtures/format-1/TEST-ONLY.key")

    @Test func formatOneOpensWhole() throws {
        let key = try KeyFile.read(Self.fixture.path)
        #expect(key.bytes.hex == "6c3047676d4fcf848250eaf1b0f36022346311647227352a47779374e9d23a12")
        #expect(try String(contentsOf: Self.fixture, encoding: .utf8) == "\(key.text)\n")
    }

    @Test func aLaterFormatIsRefusedAsSuch() throws {
        let later = try String(contentsOf: Self.fixture, encoding: .utf8).replacing("key-1-", with: "key-2-")
        let error = #expect(throws: EarshotError.self) { try GroupKey(text: later) }
        #expect(error?.message == "The group key has format 2, from a later Earshot. Update this one.")
    }
}
