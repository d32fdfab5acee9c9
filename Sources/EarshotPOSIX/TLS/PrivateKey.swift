internal import CEarshotOpenSSL
import EarshotPlatform
import EarshotSystem

/// A P-256 key. Unchecked because OpenSSL allows any threads to share a key that is no longer changed.
package final class PrivateKey: IdentityKey, @unchecked Sendable {
    let handle: OpaquePointer

    package init() throws(PlatformError) {
        OpenSSLGate.enter()
        defer { OpenSSLGate.leave() }
        guard let key = earshot_generate_p256() else { throw PlatformError(openSSLCannot: "make a key") }
        handle = key
    }

    /// Nil for anything but an intact P-256 key whose two halves belong together.
    package init?(pem: [UInt8]) {
        OpenSSLGate.enter()
        defer { OpenSSLGate.leave() }
        defer { ERR_clear_error() }
        let key = pem.withUnsafeBytes { bytes in
            let source = BIO_new_mem_buf(bytes.baseAddress, Int32(clamping: bytes.count))
            defer { BIO_free(source) }
            // With no callback, OpenSSL would ask the terminal for a password.
            return source == nil ? nil : PEM_read_bio_PrivateKey(source, nil, { _, _, _, _ in -1 }, nil)
        }
        guard let key else { return nil }
        handle = key
        var curve = [CChar](repeating: 0, count: 32)
        let check = EVP_PKEY_CTX_new(key, nil)
        defer { EVP_PKEY_CTX_free(check) }
        guard EVP_PKEY_get_group_name(key, &curve, curve.count, nil) == 1, String(terminated: curve) == "prime256v1",
            EVP_PKEY_check(check) == 1
        else { return nil }
    }

    deinit {
        OpenSSLGate.enter()
        defer { OpenSSLGate.leave() }
        EVP_PKEY_free(handle)
    }

    /// PKCS #8, unencrypted.
    package func pem() throws(PlatformError) -> [UInt8] {
        OpenSSLGate.enter()
        defer { OpenSSLGate.leave() }
        let sink = BIO_new(BIO_s_mem())
        defer { BIO_free(sink) }
        guard sink != nil, PEM_write_bio_PrivateKey(sink, handle, nil, nil, 0, nil, nil) == 1 else {
            throw PlatformError(openSSLCannot: "encode the key")
        }
        var text = [UInt8](repeating: 0, count: BIO_ctrl_pending(sink))
        BIO_read(sink, &text, Int32(text.count))
        return text
    }
}

/// The SHA-256 of a certificate's SubjectPublicKeyInfo.
func keyDigest(ofCertificate certificate: OpaquePointer?) -> [UInt8]? {
    guard let certificate else { return nil }
    var encoded: UnsafeMutablePointer<UInt8>?
    let count = i2d_X509_PUBKEY(X509_get_X509_PUBKEY(certificate), &encoded)
    defer { earshot_free(encoded) }
    guard count > 0 else { return nil }
    return OpenSSLCryptography().sha256(Array(UnsafeBufferPointer(start: encoded, count: Int(count))))
}
