import Earshot

struct Note: Message {
    static let kind = "note"
    var text: String
}

struct Doubling: Request {
    struct Failure: Error, Codable {
        var reason: String
    }

    typealias Reply = Int
    static let kind = "double"
    var number: Int
}

/// One line of standard input.
struct Order: Decodable {
    enum Verb: String, Decodable {
        case send, flood, request, publish, write, presence, files, remove, forget, renew, time
    }

    let verb: Verb
    var to: String?
    var text: String?
    var number: Int?
}
