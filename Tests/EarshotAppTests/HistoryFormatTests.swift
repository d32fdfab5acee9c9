import Earshot
import Foundation
import Testing

@testable import EarshotApp

/// People keep their history across updates. Never make this fixture again: add one for each new format.
struct HistoryFormatTests {
    private static let fixtures = URL(filePath: #filePath).deletingLastPathComponent().appending(path: "Fixtures")
    private static let device = ConversationID(String(repeating: "a1", count: 32))!
    private static let names = [device: "attic", .group: "Everyone", .guest(.max): "phone"]

    /// Every direction, status and kind of conversation, and every field of a transfer. Notes are never stored.
    private static func entries(inFormat format: Int) -> [Entry] {
        var picture = Transfer.Item(name: "cat (1).png")
        (picture.size, picture.isPicture, picture.canDownload) = (5 << 30, true, true)
        (picture.path, picture.sentAs) = ("/downloads/cat (1).png", "cat.png")
        var folder = Transfer.Item(name: "trip")
        (folder.isFolder, folder.path) = (true, "/downloads/trip")
        var stored = Transfer(fileCount: 3, itemCount: 2, total: 6 << 30, items: [picture, folder])
        stored.bytes = stored.total
        let offered = Transfer(fileCount: 1, itemCount: 1, total: 10, items: [.init(name: "notes.txt")])
        let rows: [(ConversationID, Entry.Direction, String, Entry.Status, String?, Transfer?)] = [
            (device, .incoming, "e\u{301} 👩‍👩‍👧\nnul\0inside", .delivered, nil, nil),
            (device, .outgoing, "taken", .delivered, nil, nil),
            (device, .outgoing, "on its way", .sending, nil, nil),
            (device, .outgoing, "", .waiting, nil, offered),
            (device, .incoming, "", .cancelled, nil, offered),
            (.group, .outgoing, "to all", .failed, "Not confirmed by attic.", nil),
            (.group, .outgoing, "To attic", .failed, "attic declined.", offered),
            (.guest(.max), .incoming, "hello", .delivered, nil, nil),
            (.guest(.max), .incoming, "", .delivered, nil, stored),
        ]
        return zip(Int64(1_790_000_000)..., rows).map { second, row in
            Entry(
                id: second * 1_000_000, conversation: row.0, time: Date(timeIntervalSince1970: Double(second)),
                direction: row.1, sender: row.1 == .outgoing ? "kitchen" : names[row.0] ?? "", text: row.2,
                status: row.3, problem: row.4, transfer: row.5,
                deliveredTo: format >= 2 && row.2 == "to all" ? ["cellar"] : nil)
        }
    }

    @Test(arguments: [1, 2, 3]) func everyFormatOpensWholeAndKeepsNoSharedLog(format: Int) throws {
        let folder = try ScratchFolder()
        // A copy, since opening it writes beside it.
        let copy = URL(filePath: "\(folder.path)/\(History.fileName)")
        try FileManager.default.copyItem(at: Self.fixtures.appending(path: "format-\(format)/history.sqlite"), to: copy)
        let history = try History(folder: folder.path)
        #expect(history.takeProblem() == nil)
        #expect(history.canKeep && !history.isKeeping)
        #expect(history.headings.mapValues(\.name) == Self.names)
        for (conversation, heading) in history.headings {
            let expected = Self.entries(inFormat: format).filter { $0.conversation == conversation }
            #expect(try history.entries(in: conversation, before: .max, limit: 100, withNotes: true) == expected)
            #expect(heading.last == expected.last)
            #expect(heading.unread == expected.count { $0.direction == .incoming })
        }
        // These bytes of the header are 2 for a write-ahead log, which two machines cannot share.
        #expect(Array(try Data(contentsOf: copy)[18...19]) == [1, 1])
        let receipt = try #require(Receipts.Key(job: "8000000000000001", sender: Self.device.description))
        let store = try EntryStore(path: copy.path)
        #expect(try store.contains(receipt) == (format >= 3))
        try store.insert(receipt)
        #expect(try store.contains(receipt))
    }

    @Test func theOutboxOfFormat1OpensWhole() throws {
        let folder = try ScratchFolder()
        try FileManager.default.copyItem(
            at: Self.fixtures.appending(path: "outbox-1/outbox.sqlite"),
            to: URL(filePath: "\(folder.path)/outbox.sqlite"))
        let jobs = try storedJobs(in: folder.path)
        #expect(jobs.map(\.id) == ["8000000000000001", "8000000000000002"])
        #expect(jobs.allSatisfy { ConversationID.device($0.device.id) == Self.device && $0.device.name == "attic" })
        #expect(jobs.map(\.text) == ["two\nlines", nil])
        #expect(jobs.map(\.paths) == [[], ["/photos/trip"]])
        #expect(jobs.map(\.state) == [.waiting, .failed])
        #expect(jobs.map(\.waits) == [true, false])
        #expect(jobs.map(\.entry) == [1, 2])
        #expect((jobs[1].copy, jobs[1].problem) == ("9000000000000001", "attic declined."))
        #expect(jobs[1].summary.label == "3 files, 10 bytes: \"trip\"")
    }
}
