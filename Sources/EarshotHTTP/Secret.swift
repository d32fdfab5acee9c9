internal import CEarshotOpenSSL

/// 128 random bits that stand in an address and let its holder in.
public struct Secret: Sendable {
    public let text: String

    public init() {
        // The system's generator, which is fit for keys.
        text = (0..<16).map { _ in UInt8.random(in: 0...255).hex }.joined()
    }

    /// Takes the same time wherever they differ.
    public func matches(_ given: String) -> Bool {
        given.utf8.count == text.utf8.count && CRYPTO_memcmp(given, text, text.utf8.count) == 0
    }

    /// What is stored in place of a secret, and looked up by.
    public static func digest(of text: String) -> String { sha256(Array(text.utf8)).map(\.hex).joined() }
}

func sha256(_ bytes: [UInt8]) -> [UInt8] {
    var digest = [UInt8](repeating: 0, count: 32)
    guard EVP_Digest(bytes, bytes.count, &digest, nil, EVP_sha256(), nil) == 1 else {
        preconditionFailure("OpenSSL has no SHA-256")
    }
    return digest
}

extension UInt8 {
    var hex: String { String(String(0x100 + Int(self), radix: 16).dropFirst()) }
}
