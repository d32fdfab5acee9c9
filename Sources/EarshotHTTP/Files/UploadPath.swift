/// Where an uploaded file or folder lies within its upload. It cannot lead out.
public struct UploadPath: Equatable, Sendable {
    private static let depth = 100

    public let parts: [String]
    public let isFolder: Bool

    var text: String { parts.joined(separator: "/") }

    /// By bytes: in Swift, a slash with a combining mark is another character than a slash.
    public init(_ bytes: [UInt8]) throws {
        isFolder = bytes.last == UInt8(ascii: "/")
        let pieces = bytes.dropLast(isFolder ? 1 : 0).split(
            separator: UInt8(ascii: "/"), omittingEmptySubsequences: false)
        parts = pieces.compactMap { piece in
            guard (1...255).contains(piece.count), !piece.contains(0),
                let name = String(validating: piece, as: UTF8.self),
                name != ".", name != ".."
            else { return nil }
            return name
        }
        guard parts.count == pieces.count, parts.count <= Self.depth, bytes.count <= HTTPLimits.pathInUpload else {
            throw HTTPError(
                400, "invalidArgument",
                "A path must be relative, UTF-8 and at most \(Self.depth) deep, with parts of 1 to 255 bytes and none that is \".\" or \"..\"."
            )
        }
    }
}
