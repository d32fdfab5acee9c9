import Earshot

/// How a camera is doing.
struct Status: Message, Equatable {
    static let kind = "status"
    var exposure = 50
}

/// One picture, which travels as its own bytes.
struct Frame: BinaryMessage {
    static let kind = "frame"
    let pixels: [UInt8]

    init(messageBytes: [UInt8]) { pixels = messageBytes }
    func messageBytes() -> [UInt8] { pixels }

    var brightness: Int { pixels.reduce(0) { $0 + Int($1) } / max(1, pixels.count) }
}

struct SetExposure: Request {
    struct Failure: Error, Codable, Equatable {
        var allowed = 0...255
    }

    static let kind = "set-exposure"
    var value: Int
}

extension Node {
    /// A board that has lost power and come back takes its own place.
    func withFleet(_ body: (Session) async throws -> Void) async throws {
        var options = Session.Options()
        options.hasOneMemberPerDevice = true
        try await withSession(admitting: .anyone, options: options) { session in
            try await session.joinNearby()
            try await body(session)
        }
    }
}
