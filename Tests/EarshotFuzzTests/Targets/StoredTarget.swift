import EarshotFiles
import EarshotFoundation
import EarshotPOSIX

@testable import Earshot

extension FuzzTarget {
    static let stored = FuzzTarget(
        name: "stored",
        parsers: [
            Parser(seeds: { [try Fixture.read("EarshotTests", "TEST-ONLY-identity")] }, check: checkIdentity),
            Parser(seeds: { [try Fixture.read("EarshotTests", "trusted.json")] }, check: checkTrustStore),
            Parser(seeds: { [try Fixture.read("EarshotTests", "delivery")] }, check: checkDelivery), .historyTransfer,
            .conversationID,
        ])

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

    private static func checkDelivery(_ input: [UInt8]) throws {
        guard let delivery = Delivery(decoding: input) else { return }
        try ensure(Delivery(decoding: delivery.encoded)?.encoded == delivery.encoded, "a delivery reads back")
        for (index, entry) in delivery.entries.enumerated() {
            try ensure(entry.parent ?? -1 < index, "a folder comes before what it holds")
        }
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
