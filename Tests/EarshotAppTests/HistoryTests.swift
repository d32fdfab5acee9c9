import Foundation
import Testing

@testable import EarshotApp

struct HistoryTests: ~Copyable {
    private let folder = NSTemporaryDirectory() + "earshot-history-\(UUID())"
    private var path: String { "\(folder)/\(History.fileName)" }

    init() throws { try FileManager.default.createDirectory(atPath: folder, withIntermediateDirectories: true) }

    deinit { try? FileManager.default.removeItem(atPath: folder) }

    @discardableResult
    private func add(_ text: String, to history: History, in conversation: ConversationID = .group) -> Entry {
        var additions = [addition(text, in: conversation)]
        _ = history.add(&additions)
        return additions[0].entry
    }

    private func addition(_ text: String, in conversation: ConversationID = .group) -> EntryStore.Addition {
        let entry = Entry(
            conversation: conversation, direction: .incoming, sender: "attic", text: text, status: .delivered)
        return EntryStore.Addition(entry: entry, name: "attic", isUnread: true)
    }

    private func texts(in history: History, before: Entry.ID = .max, limit: Int = 100) throws -> [String] {
        try history.entries(in: .group, before: before, limit: limit, withNotes: true).map(\.text)
    }

    private func everythingOnDisk() throws -> Data {
        try FileManager.default.contentsOfDirectory(atPath: folder).reduce(Data()) {
            try $0 + Data(contentsOf: URL(filePath: "\(folder)/\($1)"))
        }
    }

    @Test func anyTextComesBackExactlyInALaterRun() throws {
        let said = ["'); DROP TABLE entries; --", "nul\0inside", "\u{202E}e\u{301} 👩‍👩‍👧", "", "two\nlines"]
        let first = try History(folder: folder)
        for text in said { add(text, to: first) }
        let later = try History(folder: folder)
        #expect(try texts(in: later).map { Array($0.utf8) } == said.map { Array($0.utf8) })
        #expect(later.headings[.group]?.unread == said.count)
        #expect(later.headings[.group]?.last?.text == "two\nlines")
        let permissions = try FileManager.default.attributesOfItem(atPath: path)[.posixPermissions] as? Int
        #expect(permissions == 0o600)
    }

    @Test func pagesFollowEachOtherWithNoGap() throws {
        let history = try History(folder: folder)
        let entries = (0..<10).map { add("\($0)", to: history) }
        #expect(try texts(in: history, limit: 3) == ["7", "8", "9"])
        #expect(try texts(in: history, before: entries[7].id, limit: 3) == ["4", "5", "6"])
    }

    @Test func switchedOffItWritesNothingMoreInAnyProgram() throws {
        let (history, other) = (try History(folder: folder), try History(folder: folder))
        add("stored", to: history)
        try other.set(.keep, false)
        add("a passing secret", to: history)
        #expect(try texts(in: history) == ["stored", "a passing secret"])
        #expect(try everythingOnDisk().range(of: Data("a passing secret".utf8)) == nil)
        let later = try History(folder: folder)
        #expect(try texts(in: later) == ["stored"])
        #expect(!later.isKeeping)
    }

    @Test func clearingLeavesNoTraceAndSparesOtherConversations() throws {
        let history = try History(folder: folder)
        add("to be forgotten", to: history)
        add("to be kept", to: history, in: .guest(1))
        try history.clear(.group)
        try history.overwriteCleared()
        #expect(try texts(in: history).isEmpty)
        #expect(Array(history.headings.keys) == [.guest(1)])
        #expect(try everythingOnDisk().range(of: Data("to be forgotten".utf8)) == nil)
        #expect(try everythingOnDisk().range(of: Data("to be kept".utf8)) != nil)
    }

    @Test func clearingLeavesNoTraceOfRowsThatWereMovedBetweenPages() throws {
        let history = try History(folder: folder)
        var seed: UInt32 = 1
        var additions = (0..<6000).map { _ in
            seed = seed &* 1_664_525 &+ 1_013_904_223
            let (number, length) = (Int(seed >> 8) % 3, Int(seed >> 26) + 1)
            return addition(String(repeating: "words of \(number) ", count: length), in: .guest(UInt64(number)))
        }
        #expect(history.add(&additions))
        for number in 0...1 {
            try history.clear(.guest(UInt64(number)))
            try history.overwriteCleared()
        }
        let disk = try everythingOnDisk()
        #expect((0...2).map { disk.range(of: Data("words of \($0)".utf8)) != nil } == [false, false, true])
    }

    @Test func clearingSaysSoWhenAReaderKeepsTheWordsOnTheDisk() throws {
        let (history, reader) = (try History(folder: folder), try Database(path: path))
        add("to be forgotten", to: history)
        try reader.run(script: "BEGIN; SELECT * FROM entries")
        #expect(throws: AppError.self) { try history.clear(nil) }
        try reader.run(script: "COMMIT")
        try history.clear(nil)
        try history.overwriteCleared()
        #expect(try everythingOnDisk().range(of: Data("to be forgotten".utf8)) == nil)
    }

    @Test func aSettingThatCannotBeReadIsReported() throws {
        let history = try History(folder: folder)
        try Database(path: path).run(script: "DROP TABLE settings")
        add("not stored", to: history)
        #expect(history.takeProblem()?.contains("only until Earshot stops") == true)
        #expect(try texts(in: history) == ["not stored"])
    }

    @Test func aFileThatCannotBeUsedKeepsNothingUntilItIsMovedAway() throws {
        try String(repeating: "not a database", count: 100).write(toFile: path, atomically: false, encoding: .utf8)
        let history = try History(folder: folder)
        var (first, second) = ([addition("lost")], [addition("kept")])
        #expect(!history.add(&first))
        try FileManager.default.removeItem(atPath: path)
        #expect(history.add(&second))
        #expect(try texts(in: History(folder: folder)) == ["kept"])
    }

    @Test func twoProgramsWriteSideBySide() throws {
        let histories = [try History(folder: folder), try History(folder: folder)]
        for number in 0..<20 { add("\(number)", to: histories[number % 2]) }
        #expect(try texts(in: histories[0]) == (0..<20).map(String.init))
    }

    @Test(arguments: [("not a database", "file is not a database"), ("", "from a later Earshot")])
    func aFileThatCannotBeUsedIsNamedAndLeftAlone(contents: String, cause: String) throws {
        if contents.isEmpty {
            try Database(path: path).run(script: "PRAGMA user_version = 4")
        } else {
            try String(repeating: contents, count: 100).write(toFile: path, atomically: false, encoding: .utf8)
        }
        let before = try everythingOnDisk()
        let history = try History(folder: folder)
        let problem = try #require(history.takeProblem())
        #expect(problem.contains(path) && problem.contains(cause))
        add("still works", to: history)
        #expect(try texts(in: history) == ["still works"])
        #expect(try everythingOnDisk() == before)
    }

    @Test func withNoFileOnlyTheNewestStayInMemory() throws {
        let history = try History(folder: nil)
        for number in 0..<2500 { add("\(number)", to: history) }
        #expect(try texts(in: history, limit: 5000) == (500..<2500).map(String.init))
    }
}
