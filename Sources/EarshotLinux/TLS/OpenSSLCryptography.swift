internal import CEarshotOpenSSL
import EarshotPlatform

/// These calls fail only when OpenSSL itself is broken, and then nothing could be done safely.
package struct OpenSSLCryptography: Cryptography {
    package init() {}

    package func random(count: Int) -> [UInt8] {
        var bytes = [UInt8](repeating: 0, count: count)
        require(RAND_bytes(&bytes, Int32(count)) == 1)
        return bytes
    }

    package func sha256(_ message: [UInt8]) -> [UInt8] {
        var digest = [UInt8](repeating: 0, count: 32)
        require(EVP_Digest(message, message.count, &digest, nil, EVP_sha256(), nil) == 1)
        return digest
    }

    package func hmacSHA256(key: [UInt8], message: [UInt8]) -> [UInt8] {
        var mac = [UInt8](repeating: 0, count: 32)
        require(HMAC(EVP_sha256(), key, Int32(key.count), message, message.count, &mac, nil) != nil)
        return mac
    }

    package func secretsAreEqual(_ first: [UInt8], _ second: [UInt8]) -> Bool {
        first.count == second.count && CRYPTO_memcmp(first, second, first.count) == 0
    }

    private func require(_ succeeded: Bool) {
        guard succeeded else { fatalError("OpenSSL failed: \(takeOpenSSLError())") }
    }
}

/// Empties this thread's error queue, which would otherwise confuse the next connection's calls.
func takeOpenSSLError() -> String {
    defer { ERR_clear_error() }
    return ERR_reason_error_string(ERR_peek_last_error()).map { String(cString: $0) } ?? "an unknown OpenSSL error"
}

extension PlatformError {
    init(openSSLCannot action: String) { self.init("cannot \(action): \(takeOpenSSLError())") }
}
