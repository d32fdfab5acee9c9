import Earshot

struct Score: Message, Equatable {
    static let kind = "score"
    var points: Int
}

struct Note: Message, Equatable {
    static let kind = "note"
    var number: Int
    var padding = ""

    static func large(_ number: Int) -> Note { Note(number: number, padding: String(repeating: "x", count: 100_000)) }
}

/// What another version of an app might mean by the same kind.
struct ScoreInWords: Message {
    static let kind = Score.kind
    var points: String
}

extension Device {
    /// The next messages of one kind.
    func take<Value: Message>(_ count: Int, of type: Value.Type) async throws -> [Value] {
        var values: [Value] = []
        for try await (value, _) in session.messages(of: type) {
            values.append(value)
            if values.count == count { break }
        }
        return values
    }
}
