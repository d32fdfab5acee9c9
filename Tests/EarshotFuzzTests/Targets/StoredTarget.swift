import EarshotLinux
import FoundationEssentials

@testable import Earshot

extension FuzzTarget {
    static let stored = FuzzTarget(
        name: "stored",
        parsers: [
            Parser(seeds: { [try Fixture.read("EarshotTests", "TEST-ONLY-identity")] }, check: checkIdentity),
            Parser(seeds: { [try Fixture.read("EarshotTests", "trusted.json")] }, check: checkTrustStore),
            Parser(seeds: { journals }, check: checkJournal), .historyTransfer, .conversationID,
        ])

    private static var journals: [[UInt8]] {
        ["this", "other"].map { Array(#"{"format":1,"version":"ab","written":70,"boot":"\#($0)","synced":30}"#.utf8) }
    }

    private static func checkIdentity(_ input: [UInt8]) throws {
        guard let key = try unlessRefused({ try IdentityFile.key(from: input, at: "/home/identity") as PrivateKey })
        else { return }
        try ensure(try PrivateKey(pem: key.pem())?.pem() == key.pem(), "a key reads back")
    }

    private static func checkTrustStore(_ input: [UInt8]) throws {
        let store = FileTrustStore(folder: "/home")
        guard let devices = try unlessRefused({ try store.decode(input) }) else { return }
        try ensure(try store.decode(FileTrustStore.encode(devices)) == devices, "saving changes no device")
    }

    private static func checkJournal(_ input: [UInt8]) throws {
        guard let old = try? Journal(decoding: input) else { return }
        var journal = Journal(version: "ab", boot: "this")
        journal.carryOn(from: old, byteCount: 100)
        try ensure(0 <= journal.synced && journal.synced <= journal.written && journal.written <= 100, "it is in range")
        try ensure(journal.written == 0 || old.version == "ab", "data of another version is dropped")
        try ensure(journal.written == journal.synced || old.boot == "this", "a restart keeps only what was synced")
        let bytes = try journal.encoded()
        try ensure(bytes.count == Journal.size && (try Journal(decoding: bytes)) == journal, "a journal reads back")
    }

    private static func unlessRefused<Value>(_ read: () throws -> Value) throws -> Value? {
        do { return try read() } catch let error as EarshotError {
            try ensure(error.code == .storage && error.message.contains("/home/"), "a refusal names the file")
            try ensure(error.message.isSafeToDisplay, "a refusal is safe to display")
            return nil
        }
    }
}

enum Fixture {
    static func read(_ tests: String, _ name: String) throws -> [UInt8] {
        let folder = URL(filePath: #filePath).deletingLastPathComponent().appending(path: "../../\(tests)/Fixtures")
        return Array(try Data(contentsOf: folder.appending(path: "format-1/\(name)")))
    }
}
