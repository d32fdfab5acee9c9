import EarshotFoundation
import Testing

/// The fuzz targets without libFuzzer: quick, and the same at every run.
@Suite struct PropertyTests {
    private static let finds = URL(filePath: #filePath).deletingLastPathComponent().appending(path: "Finds")
    private static let mutationsForEachParser = 150

    @Test(arguments: FuzzTarget.all)
    func seedsAndTheirMutationsKeepTheInvariants(target: FuzzTarget) throws {
        for (number, parser) in target.parsers.enumerated() {
            let seeds = try parser.seeds()
            var chance = Chance(state: UInt64(number))
            let mutations = (0..<Self.mutationsForEachParser).map { _ in chance.mutation(ofOneOf: seeds) }
            for input in (seeds + mutations).map({ [UInt8(number)] + $0 }) {
                #expect(throws: Never.self, "\(Data(input).base64EncodedString())") { try target.check(input) }
            }
        }
    }

    @Test func everyFindStaysMended() throws {
        let files = try FileManager.default.contentsOfDirectory(atPath: Self.finds.path)
        #expect(!files.isEmpty)
        for file in files {
            let target = try #require(FuzzTarget.all.first { file.hasPrefix("\($0.name)-") }, "\(file)")
            let input = Array(try Data(contentsOf: Self.finds.appending(path: file)))
            #expect(throws: Never.self, "\(file)") { try target.check(input) }
        }
    }
}

extension FuzzTarget: CustomTestStringConvertible {
    var testDescription: String { name }
}

extension Chance {
    fileprivate mutating func mutation(ofOneOf seeds: [[UInt8]]) -> [UInt8] {
        var input = seeds[below(seeds.count)]
        for _ in 0...below(3) {
            let start = below(input.count + 1)
            let (one, several) = (start..<min(input.count, start + 1), start..<min(input.count, start + below(9)))
            let other = seeds[below(seeds.count)]
            switch below(6) {
            case 0: input.replaceSubrange(one, with: bytes(1))
            case 1: input.replaceSubrange(one, with: [[0, 1, 0x7F, 0x80, 0xC0, 0xFF][below(6)]])
            case 2: input.replaceSubrange(several, with: repeatElement(0xFF, count: several.count))
            case 3: input.removeSubrange(several)
            case 4: input.insert(contentsOf: input[several], at: start)
            default: input.replaceSubrange(start..., with: other.dropFirst(below(other.count + 1)))
            }
        }
        return input
    }
}
