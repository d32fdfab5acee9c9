/// Related parsers, each with what must hold for any input. libFuzzer and the property tests run the same ones.
struct FuzzTarget: Sendable {
    struct Parser: Sendable {
        /// Valid inputs.
        let seeds: @Sendable () throws -> [[UInt8]]
        let check: @Sendable ([UInt8]) throws -> Void
    }

    static let all: [FuzzTarget] = [.dns, .frames, .datagrams, .manifests, .links, .stored, .localSend, .groups]

    let name: String
    /// An input's first byte picks one. Add new ones at the end, so that the finds keep their meaning.
    let parsers: [Parser]

    func seeds() throws -> [[UInt8]] {
        try parsers.enumerated().flatMap { number, parser in try parser.seeds().map { [UInt8(number)] + $0 } }
    }

    func check(_ input: [UInt8]) throws {
        guard let number = input.first, number < parsers.count else { return }
        try parsers[Int(number)].check(Array(input.dropFirst()))
    }
}

extension FuzzTarget.Parser {
    /// For a parser of text. What is not UTF-8 is mended first, as it is on its way from a command line.
    static func text(_ seeds: [String], check: @escaping @Sendable (String) throws -> Void) -> Self {
        Self(seeds: { seeds.map { Array($0.utf8) } }, check: { try check(String(decoding: $0, as: UTF8.self)) })
    }
}

struct BrokenInvariant: Error, CustomStringConvertible {
    let description: String
}

func ensure(_ holds: Bool, _ invariant: @autoclosure () -> String, file: String = #fileID, line: Int = #line) throws {
    guard holds else { throw BrokenInvariant(description: "\(file):\(line): it does not hold that \(invariant())") }
}

/// An input that is a list of steps. A mark parts them, and not a length, so that a mutation spoils only one.
enum Steps {
    private static let mark: [UInt8] = [0xF5, 0x1D]
    /// Longer scripts slow the fuzzer more than they add.
    private static let most = 48

    static func join(_ steps: [[UInt8]]) -> [UInt8] { Array(steps.joined(separator: mark)) }

    static func split(_ input: [UInt8]) -> [[UInt8]] {
        var (steps, start, index) = ([[UInt8]](), 0, 0)
        while index + 1 < input.count, steps.count < most {
            guard input[index] == mark[0], input[index + 1] == mark[1] else {
                index += 1
                continue
            }
            steps.append(Array(input[start..<index]))
            index += mark.count
            start = index
        }
        return steps + [Array(input[start...])]
    }
}

extension Array {
    /// Any number picks one, if there are any.
    func picking(_ number: UInt8) -> Element? { isEmpty ? nil : self[Int(number) % count] }
}

extension [UInt8] {
    /// 0 beyond the end, so that a short step is a valid one.
    func byte(_ index: Int) -> UInt8 { index < count ? self[index] : 0 }

    /// In reads of uneven sizes, which follow from the bytes.
    func cutIntoReads() -> [[UInt8]] {
        var chance = Chance(state: reduce(0) { $0 &* 31 &+ UInt64($1) })
        var (reads, rest) = ([[UInt8]](), self[...])
        while !rest.isEmpty {
            let read = rest.prefix(1 + chance.below(chance.below(2) == 0 ? 4 : 64))
            reads.append(Array(read))
            rest = rest.dropFirst(read.count)
        }
        return reads
    }
}

extension String {
    /// Spelled out apart from `escapedForDisplay`, so that it can judge that.
    var isSafeToDisplay: Bool {
        !unicodeScalars.contains {
            switch $0.value {
            case 0...8, 0x0A...0x1F, 0x7F...0x9F, 0x61C, 0x200E, 0x200F, 0x2028...0x202E, 0x2066...0x2069: true
            default: false
            }
        }
    }
}
