import Earshot
import EarshotFoundation

/// What two members of a group tell each other, each as a frame of JSON. `docs/protocol.md` has the rules.
enum Record: Codable {
    /// Room for the largest value in base64, and a batch of entries before it.
    static let largest = 1 << 20

    /// `isAsking`: the sender has forgotten the receiver's own.
    case route(route: Allegiance, isAsking: Bool)
    /// Times are in nanoseconds. `sent` is by the asker's own clock.
    case ping(sent: Int64)
    case pong(sent: Int64, time: Int64, error: Int64, reign: Reign)
    case presence(kind: String, value: Data?)
    case digest(digest: UInt64)
    case comparison(isSame: Bool)
    case entries(entries: [Entry])
    /// The sender has told all that it had when the two were linked.
    case caughtUp

    private static let encoder = {
        let encoder = JSONEncoder()
        // Equal values then have equal bytes.
        encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes]
        return encoder
    }()
    private static let decoder = JSONDecoder()

    static func json(of value: some Encodable) throws -> Data { try encoder.encode(value) }

    /// Nil for what a later version, or another version of the app, has written.
    static func value<Value: Decodable>(from json: Data) -> Value? { try? decoder.decode(Value.self, from: json) }
}
