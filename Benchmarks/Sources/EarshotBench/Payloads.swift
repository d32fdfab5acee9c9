import Earshot

let messageSize = 64
let blockSize = 256 << 10
let receipt: [UInt8] = [1]

/// Its number comes first, so that one that is lost, repeated or overtaken shows.
func payload(_ number: Int, size: Int = messageSize) -> [UInt8] {
    (0..<size).map { UInt8(truncatingIfNeeded: $0 < 8 ? number >> (8 * $0) : $0 % 251) }
}

/// About 64 bytes of JSON.
struct Position: Message, Equatable {
    static let kind = "position"

    var number: Int
    var player = "the red player"
    var x = 12.5
    var y = -340.25
}

/// A typed message with an encoding of its own, which costs nothing.
struct Blob: BinaryMessage {
    static let kind = "blob"

    let bytes: [UInt8]

    init(messageBytes: [UInt8]) { bytes = messageBytes }
    func messageBytes() -> [UInt8] { bytes }
}
