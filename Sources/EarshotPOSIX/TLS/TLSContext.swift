internal import CEarshotOpenSSL
import EarshotPlatform
import Synchronization

/// A node's TLS settings and its self-signed certificate. Unchecked because OpenSSL's part is not changed after `init`.
final class TLSContext: @unchecked Sendable {
    /// The protocol's version, in ALPN's form: a length and then the name.
    static let protocols: StaticString = "\u{9}earshot/1"
    static let largestCertificateMessage = 8 << 10
    /// The first has the hash that a ``Knock`` needs.
    static let cipherSuites = "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256:TLS_AES_256_GCM_SHA384"

    let handle: OpaquePointer
    let digest: [UInt8]
    let isHidden = Atomic(false)
    let knocks: KnockVerifier

    init(key: PrivateKey) throws(PlatformError) {
        OpenSSLGate.enter()
        defer { OpenSSLGate.leave() }
        let certificate = Self.selfSigned(with: key)
        defer { X509_free(certificate) }
        guard let digest = keyDigest(ofCertificate: certificate), let handle = SSL_CTX_new(TLS_method()) else {
            throw PlatformError(openSSLCannot: "make a certificate")
        }
        do { knocks = try KnockVerifier(keyDigest: digest) } catch {
            SSL_CTX_free(handle)
            throw error
        }
        self.handle = handle
        self.digest = digest
        guard earshot_restrict_context(handle, Self.largestCertificateMessage) == 1,
            SSL_CTX_set_ciphersuites(handle, Self.cipherSuites) == 1,
            SSL_CTX_use_certificate(handle, certificate) == 1, SSL_CTX_use_PrivateKey(handle, key.handle) == 1,
            SSL_CTX_set_alpn_protos(handle, Self.protocols.utf8Start, UInt32(Self.protocols.utf8CodeUnitCount)) == 0
        else { throw PlatformError(openSSLCannot: "set up TLS") }

        // A certificate only carries the key, so its chain and dates mean nothing. The handshake still proves that the
        // peer holds that key. A dialler that means one key stops here at any other, before it has shown its own.
        SSL_CTX_set_verify(handle, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nil)
        SSL_CTX_set_cert_verify_callback(
            handle,
            { store, _ in
                let ssl = OpaquePointer(X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx()))
                return TLSSession.owner(of: ssl).accepts(X509_STORE_CTX_get0_cert(store)) ? 1 : 0
            }, nil)
        SSL_CTX_set_alpn_select_cb(
            handle,
            { _, chosen, chosenLength, offered, offeredLength, _ in
                var match: UnsafeMutablePointer<UInt8>?
                let ours = TLSContext.protocols
                let result = SSL_select_next_proto(
                    &match, chosenLength, ours.utf8Start, UInt32(ours.utf8CodeUnitCount), offered, offeredLength)
                guard result == OPENSSL_NPN_NEGOTIATED else { return SSL_TLSEXT_ERR_ALERT_FATAL }
                chosen?.pointee = UnsafePointer(match)
                return SSL_TLSEXT_ERR_OK
            }, nil)
    }

    deinit {
        OpenSSLGate.enter()
        defer { OpenSSLGate.leave() }
        SSL_CTX_free(handle)
    }

    private static func selfSigned(with key: PrivateKey) -> OpaquePointer? {
        guard let certificate = X509_new() else { return nil }
        let name = X509_get_subject_name(certificate)
        guard X509_set_version(certificate, 2) == 1, ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1) == 1,
            X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, "earshot", -1, -1, 0) == 1,
            X509_set_issuer_name(certificate, name) == 1,
            ASN1_TIME_set_string_X509(X509_getm_notBefore(certificate), "19700101000000Z") == 1,
            ASN1_TIME_set_string_X509(X509_getm_notAfter(certificate), "99991231235959Z") == 1,
            X509_set_pubkey(certificate, key.handle) == 1, X509_sign(certificate, key.handle, EVP_sha256()) > 0
        else {
            X509_free(certificate)
            return nil
        }
        return certificate
    }
}
