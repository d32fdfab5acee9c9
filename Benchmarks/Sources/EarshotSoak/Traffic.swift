import Earshot

/// Bytes that begin with their number and size, from which the rest follows. So any damage shows.
enum Pattern {
    static let smallest = 8

    static func bytes(number: UInt32, size: Int) -> [UInt8] {
        let header = [number, UInt32(size)].flatMap { value in
            (0..<4).map { UInt8(truncatingIfNeeded: value >> (8 * $0)) }
        }
        return header + (smallest..<size).map { UInt8(truncatingIfNeeded: $0 % 251 + Int(number)) }
    }

    static func number(of bytes: [UInt8]) -> UInt32 {
        let number = bytes.prefix(4).reversed().reduce(0) { $0 << 8 | UInt32($1) }
        guard bytes.count >= smallest, bytes == Self.bytes(number: number, size: bytes.count) else {
            fail("What arrived is not what was sent.")
        }
        return number
    }
}

struct Doubling: Request {
    typealias Reply = Int

    static let kind = "doubling"
    let number: Int
}
