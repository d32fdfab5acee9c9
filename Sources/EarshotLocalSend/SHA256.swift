internal import CEarshotOpenSSL

/// The checksum of a file, taken as its bytes pass.
final class SHA256 {
    private let context = EVP_MD_CTX_new()

    init() { precondition(EVP_DigestInit_ex(context, EVP_sha256(), nil) == 1, "OpenSSL has no SHA-256") }
    deinit { EVP_MD_CTX_free(context) }

    func add(_ bytes: [UInt8]) { EVP_DigestUpdate(context, bytes, bytes.count) }

    /// In lower-case hex. Call it once.
    func finish() -> String {
        var digest = [UInt8](repeating: 0, count: 32)
        EVP_DigestFinal_ex(context, &digest, nil)
        return Self.hex(digest)
    }

    /// Of the certificate at the other end of an OpenSSL connection.
    static func ofPeer(of connection: OpaquePointer) -> String? {
        var digest = [UInt8](repeating: 0, count: 32)
        guard let certificate = SSL_get0_peer_certificate(connection),
            X509_digest(certificate, EVP_sha256(), &digest, nil) == 1
        else { return nil }
        return hex(digest)
    }

    private static func hex(_ bytes: [UInt8]) -> String {
        bytes.map { String(0x100 + Int($0), radix: 16).dropFirst() }.joined()
    }
}
