import EarshotPlatform
import EarshotProtocol
import EarshotSystem

/// Where a node may be listening. Whoever answers there is accepted as the one meant.
public struct Address: Hashable, Sendable, LosslessStringConvertible {
    let raw: EarshotProtocol.Address

    init(_ raw: EarshotProtocol.Address) { self.raw = raw }

    /// Reads `HOST:PORT`. An IPv6 host stands in brackets and may have a zone, as in `[fe80::1%eth0]:4000`.
    public init?(_ description: String) {
        guard let colon = description.lastIndex(of: ":"),
            let port = UInt16(decimal: description[colon...].dropFirst()), port != 0
        else { return nil }
        var host = description[..<colon]
        let isBracketed = host.hasPrefix("[") && host.hasSuffix("]")
        if isBracketed { host = host.dropFirst().dropLast() }
        let isName =
            !host.isEmpty && host.allSatisfy { $0.isASCII && ($0.isLetter || $0.isNumber || "-._".contains($0)) }
        // With no brackets, only a zone shows where an IPv6 address ends and the port begins.
        let isIPv6 =
            IPAddress(text: String(host.prefix { $0 != "%" }))?.isIPv6 == true && (isBracketed || host.contains("%"))
        // Any other zone might be printed in escapes, and so read back as another.
        let isPlain = host.utf8.allSatisfy { (0x21...0x7E).contains($0) }
        guard isPlain, isIPv6 || (isName && !isBracketed) else { return nil }
        raw = EarshotProtocol.Address(host: String(host), port: port)
    }

    public var description: String { raw.description.escapedForDisplay }
}

extension Address: Codable {
    public init(from decoder: any Decoder) throws { self = try decoder.text(as: "an address", Address.init) }
    public func encode(to encoder: any Encoder) throws { try description.encode(to: encoder) }
}

/// An `earshot://` link: a peer ID and where to dial it. It needs no discovery, and only that identity can answer it.
public struct PeerLink: Hashable, Sendable, LosslessStringConvertible {
    private static let scheme = "earshot://"

    /// The only identity that may answer.
    public let id: PeerID
    /// The port at each of its hosts.
    public let port: UInt16
    let hosts: [String]

    init(id: PeerID, port: UInt16, hosts: [String]) {
        self.id = id
        self.port = port
        self.hosts = hosts
    }

    /// Reads `earshot://ID:PORT/HOST,HOST`. It ignores a query, which later versions may add.
    public init?(_ description: String) {
        guard description.lowercased().hasPrefix(Self.scheme) else { return nil }
        let parts = description.dropFirst(Self.scheme.count).prefix { $0 != "?" }.split(separator: "/")
        let authority = parts.first?.split(separator: ":", omittingEmptySubsequences: false) ?? []
        guard parts.count <= 2, authority.count == 2, let id = PeerID(String(authority[0])),
            let port = UInt16(decimal: authority[1]), port != 0
        else { return nil }
        let texts = parts.dropFirst().flatMap { $0.split(separator: ",") }
        let hosts = texts.compactMap { IPAddress(text: String($0))?.text }
        guard hosts.count == texts.count else { return nil }
        self.init(id: id, port: port, hosts: hosts)
    }

    /// It has no character that a shell would act on.
    public var description: String { "\(Self.scheme)\(id):\(port)/\(hosts.joined(separator: ","))" }
}

extension UInt16 {
    fileprivate init?(decimal text: Substring) {
        guard text.allSatisfy(\.isNumber) else { return nil }
        self.init(text)
    }
}
