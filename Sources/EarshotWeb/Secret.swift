internal import CEarshotOpenSSL

/// 128 random bits that stand in an address and let its holder in.
struct Secret: Sendable {
    let text: String

    init() {
        // The system's generator, which is fit for keys.
        text = (0..<16).map { _ in UInt8.random(in: 0...255).hex }.joined()
    }

    /// Takes the same time wherever they differ.
    func matches(_ given: String) -> Bool {
        given.utf8.count == text.utf8.count && CRYPTO_memcmp(given, text, text.utf8.count) == 0
    }
}

extension UInt8 {
    var hex: String { String(String(0x100 + Int(self), radix: 16).dropFirst()) }
}
