import EarshotFoundation
import Testing

/// Swift has no access level for a folder, so this holds the parts to their order.
@Suite struct LayeringTests {
    /// Lowest first, each with those of its types that higher parts may name. All of a folder that lists none is open.
    private static let layers: [(folder: String, open: Set<String>?)] = [
        ("Basics", nil), ("Wire", nil), ("Shared", nil),
        (
            "Handshake",
            [
                "Connections", "Connection", "Stage", "Greeting", "Dialler", "Dial", "Probes", "Pairings",
                "Descriptions", "Description",
            ]
        ),
        ("Channel", ["Channels", "Channel", "ChannelEvent", "Arrival", "Streams", "StreamKind"]), ("Relay", ["Relay"]),
        ("Members", ["Members", "Membership", "LinkStatistics", "MessageBatch", "MessagePreview"]),
        ("Admission", ["Admission"]), ("Mesh", ["Mesh"]),
        ("Router", []),
    ]

    private static let sources = URL(filePath: #filePath + "/../../../../Sources").standardized.path

    /// The files under a folder, without their comments and strings.
    private static func code(in folder: String) throws -> [(path: String, code: String)] {
        try FileManager.default.subpathsOfDirectory(atPath: "\(sources)/\(folder)").filter { $0.hasSuffix(".swift") }
            .map {
                let text = try String(contentsOfFile: "\(sources)/\(folder)/\($0)", encoding: .utf8)
                let lines = text.split(separator: "\n").filter { !$0.drop(while: \.isWhitespace).hasPrefix("//") }
                let outsideStrings = lines.flatMap {
                    $0.split(separator: "\"", omittingEmptySubsequences: false).enumerated()
                }
                return (
                    $0, outsideStrings.filter { $0.offset.isMultiple(of: 2) }.map(\.element).joined(separator: "\n")
                )
            }
    }

    private static func types(declaredIn folder: String) throws -> Set<String> {
        Set(
            try code(in: "EarshotProtocol/\(folder)").flatMap { $0.code.split(separator: "\n") }.compactMap { line in
                let words = line.split { $0 == " " || $0 == ":" || $0 == "<" }.drop {
                    ["package", "final"].contains($0)
                }
                let isDeclaration = line.first != " " && ["class", "struct", "enum"].contains(words.first)
                return isDeclaration ? words.dropFirst().first.map(String.init) : nil
            })
    }

    @Test func aPartNamesOnlyTheOpenTypesOfPartsBelowIt() throws {
        let declared = try Self.layers.map { try Self.types(declaredIn: $0.folder) }
        #expect(declared.allSatisfy { !$0.isEmpty })
        // The three lowest folders are plain values and services, and may name each other.
        for (place, layer) in Self.layers.enumerated() {
            let closed = Self.layers.indices.dropFirst(3).filter { $0 != place }.flatMap { other in
                other > place ? declared[other] : declared[other].subtracting(Self.layers[other].open ?? [])
            }
            for (path, code) in try Self.code(in: "EarshotProtocol/\(layer.folder)") {
                let names = Set(code.split { !$0.isLetter && $0 != "." }.map { String($0.prefix { $0 != "." }) })
                #expect(names.intersection(closed).isEmpty, "\(layer.folder)/\(path)")
            }
        }
    }

    @Test func onlyThePlaceThatAssemblesANodeNamesAPlatform() throws {
        let naming = try Self.code(in: "Earshot").filter { $0.code.contains("import EarshotPOSIX") }
        #expect(naming.map(\.path) == ["Node/Surroundings.swift"])
    }
}
