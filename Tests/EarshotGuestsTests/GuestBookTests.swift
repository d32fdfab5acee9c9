import Earshot
import Foundation
import Testing

@testable import EarshotGuests

struct GuestBookTests {
    private static let fixture = URL(filePath: #filePath).deletingLastPathComponent().appending(
        path: "Fixtures/format-1/guests-TEST-ONLY.json")

    private func decode(_ text: String) throws -> GuestBook.Contents {
        try .init(decoding: Array(text.utf8), at: "guests.json")
    }

    @Test(arguments: [false, true]) func format1OpensWhole(isResaved: Bool) throws {
        let text = try String(contentsOf: Self.fixture, encoding: .utf8)
        let contents = try decode(isResaved ? "\u{FEFF}" + text.replacing("\n", with: "\r\n") + "\r\n" : text)
        #expect(contents.guests.map(\.name) == ["phone"] && contents.guests[0].token.count == 64)
        #expect(contents.port != nil && contents.certificate?.fingerprint.count == 95)
    }

    @Test(arguments: [(#"{"version": 2}"#, "later Earshot"), ("", "damaged"), (#"{"version": 1}"#, "damaged")])
    func aFileThatCannotBeReadIsNamedAndLeftAlone(text: String, cause: String) async throws {
        let home = NSTemporaryDirectory() + "earshot-guests-\(UUID())"
        defer { try? FileManager.default.removeItem(atPath: home) }
        try await withHost(home: .folder(home)) { session in
            try text.write(toFile: "\(home)/guests.json", atomically: false, encoding: .utf8)
            let error = await #expect(throws: EarshotError.self) {
                try await GuestBook(of: session.node).change { _ in }
            }
            #expect(error?.message.contains(cause) == true && error?.message.contains(home) == true)
            #expect(try String(contentsOfFile: "\(home)/guests.json", encoding: .utf8) == text)
        }
    }
}
