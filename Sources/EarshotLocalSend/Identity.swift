import Earshot
import EarshotFoundation
import EarshotHTTP

/// What LocalSend devices know this one by. They pin its certificate, so that is stored.
struct Identity: Codable, Sendable {
    static let fileName = "localsend.json"

    private var format = 1
    let certificate: Certificate
    /// Where the listener was last. A command that only sends names it too, since devices note the port that they last heard.
    var port = Wire.port
    /// Whether that listener was hidden.
    var isHidden: Bool?

    var fingerprint: String { certificate.fingerprint.filter { $0 != " " } }

    init() throws { certificate = try Certificate(hosts: nil) }

    init(stored bytes: [UInt8], at path: String) throws {
        guard let stored = try? JSONDecoder().decode(Identity.self, from: Data(bytes)), stored.format == 1,
            stored.certificate.isUsable
        else {
            throw EarshotError(
                .storage,
                "\(path.escapedForDisplay) is damaged, or from a later Earshot. If you move it away, LocalSend devices see this one as new."
            )
        }
        self = stored
    }

    /// Reads it, or makes it. It blocks.
    static func of(_ node: Node) throws -> Identity {
        guard let file = node.homeFile(named: fileName) else { return try Identity() }
        if try file.read() == nil { try file.update { $0 == nil ? Array(try JSONEncoder().encode(Identity())) : nil } }
        return try Identity(stored: file.read() ?? [], at: file.path)
    }

    /// It blocks.
    func store(in node: Node) throws {
        try node.homeFile(named: Self.fileName)?.update { _ in Array(try JSONEncoder().encode(self)) }
    }
}
