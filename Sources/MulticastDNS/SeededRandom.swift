/// Repeatable randomness from Blackman and Vigna's xoshiro256**. Not cryptographic: labels are no secrets.
struct SeededRandom {
    private var state: SIMD4<UInt64>

    init(seed: [UInt8]) {
        state = .zero
        for (offset, byte) in seed.enumerated() {
            state[offset / 8 % 4] ^= UInt64(byte) << UInt64(offset % 8 * 8)
        }
        // Spreads a poor seed over the whole state without losing any of a good one.
        for step in 1...8 {
            state[step % 4] = Self.scramble(state[step % 4] &+ state[(step + 3) % 4] &+ UInt64(step))
        }
    }

    /// An independent generator, so that what one draws does not shift or expose the other.
    mutating func fork() -> SeededRandom {
        var seed: [UInt8] = []
        for _ in 0..<4 {
            let word = concealed()
            seed += (0..<8).map { UInt8(truncatingIfNeeded: word >> ($0 * 8)) }
        }
        return SeededRandom(seed: seed)
    }

    /// 64 bits as 16 hexadecimal digits.
    mutating func label() -> [UInt8] {
        let digits = Array("0123456789abcdef".utf8)
        let word = concealed()
        return (0..<16).map { digits[Int((word >> ($0 * 4)) & 15)] }
    }

    /// Never zero, which is the ID of multicast messages.
    mutating func queryID() -> UInt16 {
        UInt16(concealed() % 0xFFFF) + 1
    }

    mutating func number(below bound: Int) -> Int {
        Int(next() % UInt64(bound))
    }

    mutating func duration(in range: ClosedRange<Duration>) -> Duration {
        range.lowerBound + (range.upperBound - range.lowerBound) * number(below: 1001) / 1000
    }

    /// Four plain outputs give the state away, so values that others see are folded from four each.
    private mutating func concealed() -> UInt64 {
        (0..<4).reduce(0) { folded, _ in Self.scramble(folded ^ next()) }
    }

    private mutating func next() -> UInt64 {
        let result = Self.rotate(state[1] &* 5, by: 7) &* 9
        let shifted = state[1] << 17
        state[2] ^= state[0]
        state[3] ^= state[1]
        state[1] ^= state[2]
        state[0] ^= state[3]
        state[2] ^= shifted
        state[3] = Self.rotate(state[3], by: 45)
        return result
    }

    private static func rotate(_ word: UInt64, by count: UInt64) -> UInt64 {
        word << count | word >> (64 - count)
    }

    /// The finaliser of SplitMix64, a bijection.
    private static func scramble(_ word: UInt64) -> UInt64 {
        let first = (word ^ word >> 30) &* 0xBF58_476D_1CE4_E5B9
        let second = (first ^ first >> 27) &* 0x94D0_49BB_1331_11EB
        return second ^ second >> 31
    }
}
