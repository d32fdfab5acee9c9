internal import CEarshotOpenSSL
import EarshotPlatform

/// These calls fail only when OpenSSL itself is broken, and then nothing could be done safely.
package struct OpenSSLCryptography: Cryptography {
    package init() {}

    package func random(count: Int) -> [UInt8] {
        OpenSSLGate.enter()
        defer { OpenSSLGate.leave() }
        var bytes = [UInt8](repeating: 0, count: count)
        require(RAND_bytes(&bytes, Int32(count)) == 1)
        return bytes
    }

    package func sha256(_ message: [UInt8]) -> [UInt8] {
        OpenSSLGate.enter()
        defer { OpenSSLGate.leave() }
        var digest = [UInt8](repeating: 0, count: 32)
        require(EVP_Digest(message, message.count, &digest, nil, EVP_sha256(), nil) == 1)
        return digest
    }

    package func hmacSHA256(key: [UInt8], message: [UInt8]) -> [UInt8] {
        OpenSSLGate.enter()
        defer { OpenSSLGate.leave() }
        var mac = [UInt8](repeating: 0, count: 32)
        require(HMAC(EVP_sha256(), key, Int32(key.count), message, message.count, &mac, nil) != nil)
        return mac
    }

    package func seal(_ plaintext: [UInt8], key: [UInt8], nonce: [UInt8], header: [UInt8]) -> [UInt8] {
        var tag = [UInt8](repeating: 0, count: Self.tagSize)
        let ciphertext = gcm(plaintext, encrypting: true, key: key, nonce: nonce, header: header, tag: &tag)
        require(ciphertext != nil)
        return (ciphertext ?? []) + tag
    }

    package func open(_ sealed: [UInt8], key: [UInt8], nonce: [UInt8], header: [UInt8]) -> [UInt8]? {
        guard sealed.count >= Self.tagSize else { return nil }
        var tag = Array(sealed.suffix(Self.tagSize))
        return gcm(
            Array(sealed.dropLast(Self.tagSize)), encrypting: false, key: key, nonce: nonce, header: header, tag: &tag)
    }

    private static let tagSize = 16

    private func gcm(
        _ input: [UInt8], encrypting: Bool, key: [UInt8], nonce: [UInt8], header: [UInt8], tag: inout [UInt8]
    ) -> [UInt8]? {
        OpenSSLGate.enter()
        defer { OpenSSLGate.leave() }
        precondition(key.count == 16 && nonce.count == 12)
        let context = EVP_CIPHER_CTX_new()
        defer { EVP_CIPHER_CTX_free(context) }
        // One byte more, so that even an empty message has a buffer: with none, OpenSSL would take it for a header.
        var output = [UInt8](repeating: 0, count: input.count + 1)
        var count: Int32 = 0
        guard EVP_CipherInit_ex(context, EVP_aes_128_gcm(), nil, key, nonce, encrypting ? 1 : 0) == 1,
            EVP_CipherUpdate(context, nil, &count, header, Int32(header.count)) == 1,
            EVP_CipherUpdate(context, &output, &count, input, Int32(input.count)) == 1,
            encrypting || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, Int32(Self.tagSize), &tag) == 1,
            EVP_CipherFinal_ex(context, &output, &count) == 1,
            !encrypting || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, Int32(Self.tagSize), &tag) == 1
        else { return nil }
        return output.dropLast()
    }

    package func secretsAreEqual(_ first: [UInt8], _ second: [UInt8]) -> Bool {
        first.count == second.count && CRYPTO_memcmp(first, second, first.count) == 0
    }

    package func makeChecksum() -> any Checksum { GMAC() }
}

private final class GMAC: Checksum {
    private static let zeros = [UInt8](repeating: 0, count: 16)

    private let context: OpaquePointer?

    init() {
        OpenSSLGate.enter()
        defer { OpenSSLGate.leave() }
        context = EVP_CIPHER_CTX_new()
        require(EVP_EncryptInit_ex(context, EVP_aes_128_gcm(), nil, Self.zeros, Self.zeros) == 1)
    }

    deinit {
        OpenSSLGate.enter()
        defer { OpenSSLGate.leave() }
        EVP_CIPHER_CTX_free(context)
    }

    func add(_ bytes: ArraySlice<UInt8>) {
        guard !bytes.isEmpty else { return }
        OpenSSLGate.enter()
        defer { OpenSSLGate.leave() }
        var count: Int32 = 0
        require(
            bytes.withUnsafeBufferPointer { EVP_EncryptUpdate(context, nil, &count, $0.baseAddress, Int32($0.count)) }
                == 1)
    }

    func finish() -> UInt128 {
        OpenSSLGate.enter()
        defer { OpenSSLGate.leave() }
        var (tag, nothing, count) = (UInt128(0), UInt8(0), Int32(0))
        require(
            EVP_EncryptFinal_ex(context, &nothing, &count) == 1
                && EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, 16, &tag) == 1
                && EVP_EncryptInit_ex(context, nil, nil, nil, Self.zeros) == 1)
        return UInt128(bigEndian: tag)
    }
}

private func require(_ succeeded: Bool) {
    guard succeeded else { fatalError("OpenSSL failed: \(takeOpenSSLError())") }
}

/// Empties this thread's error queue, which would otherwise confuse the next connection's calls.
func takeOpenSSLError() -> String {
    defer { ERR_clear_error() }
    return ERR_reason_error_string(ERR_peek_last_error()).map { String(cString: $0) } ?? "an unknown OpenSSL error"
}

extension PlatformError {
    init(openSSLCannot action: String) { self.init("cannot \(action): \(takeOpenSSLError())") }
}
