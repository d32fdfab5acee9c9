import EarshotProtocol

@testable import Earshot

extension FuzzTarget.Parser {
    /// Each step is one string of the record.
    static let textRecord = Self {
        let ours = ["es.v=1", "es.id=\(samplePeerID)", "ES.IN=\(samplePeerID.prefix(32))", "es.n=Küche"]
        return [ours, ours + ["es.j=1", "chat=1", "CHAT=2", "flag", "=x", "es.later=a=b"]].map {
            Steps.join($0.map { Array($0.utf8) })
        }
    } check: { input in
        guard let record = TextRecord(strings: Steps.split(input)) else { return }
        let keys = record.info.keys.map { $0.lowercased() }
        try ensure((1...63).contains(record.node.name.utf8.count), "a name has 1 to 63 bytes")
        try ensure(Set(keys).count == keys.count, "no key is there twice")
        try ensure(!keys.contains { $0.hasPrefix("es.") || !$0.isSafeToDisplay }, "the app sees only its own keys")
        try ensure(TextRecord(strings: record.strings) == record, "a record reads back")
        try ensure(TextRecord(strings: record.strings + [Array("es.n=other".utf8)]) == record, "the first key counts")
    }
}
