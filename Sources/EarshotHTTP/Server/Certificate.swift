internal import CEarshotOpenSSL
import Earshot
import EarshotLibC

/// A listener's self-signed certificate. Its key is not the device's.
public struct Certificate: Sendable, Codable {
    private static let day = 24 * 3600
    /// The longest that Apple's systems take.
    private static let days = 824

    public let pem: String
    public let keyPEM: String
    /// Its SHA-256, as browsers show it.
    public let fingerprint: String

    /// False if it is damaged, or about to expire.
    public var isUsable: Bool {
        let (certificate, key) = (
            Self.read(pem) { PEM_read_bio_X509($0, nil, nil, nil) },
            Self.read(keyPEM) { PEM_read_bio_PrivateKey($0, nil, { _, _, _, _ in -1 }, nil) }
        )
        defer {
            EVP_PKEY_free(key)
            X509_free(certificate)
            ERR_clear_error()
        }
        var soon = time(nil) + 7 * Self.day
        return certificate != nil && key != nil && X509_check_private_key(certificate, key) == 1
            && X509_cmp_time(X509_get0_notAfter(certificate), &soon) > 0
    }

    /// - Parameter hosts: For a browser, the addresses that it is good for. Nil makes one for programs that know it by its
    ///   fingerprint, which serves a client too, and lasts.
    public init(hosts: [String]?) throws {
        let (key, certificate) = (earshot_generate_p256(), X509_new())
        defer {
            EVP_PKEY_free(key)
            X509_free(certificate)
        }
        var digest = [UInt8](repeating: 0, count: 32)
        guard key != nil, certificate != nil, Self.fill(certificate, hosts: hosts),
            X509_set_pubkey(certificate, key) == 1, X509_sign(certificate, key, EVP_sha256()) > 0,
            X509_digest(certificate, EVP_sha256(), &digest, nil) == 1,
            let pem = Self.text({ PEM_write_bio_X509($0, certificate) }),
            let keyPEM = Self.text({ PEM_write_bio_PrivateKey($0, key, nil, nil, 0, nil, nil) })
        else { throw EarshotError(.system, "OpenSSL cannot make a certificate.") }
        self.pem = pem
        self.keyPEM = keyPEM
        fingerprint = digest.map { $0.hex.uppercased() }.joined(separator: " ")
    }

    private static func fill(_ certificate: OpaquePointer?, hosts: [String]?) -> Bool {
        let name = X509_get_subject_name(certificate)
        let names = (["DNS:earshot.invalid"] + (hosts ?? []).map { "IP:\($0)" }).joined(separator: ",")
        // Those programs check the dates, by clocks that may be years off.
        let (before, after, usage) =
            hosts == nil ? (50 * 365, 100 * 365, "serverAuth,clientAuth") : (1, days, "serverAuth")
        // Firefox refuses outright a second certificate with the issuer and the serial number of one that it has seen.
        return X509_set_version(certificate, 2) == 1
            && ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), .random(in: 1...UInt64.max)) == 1
            && X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, "Earshot", -1, -1, 0) == 1
            && X509_set_issuer_name(certificate, name) == 1
            && X509_gmtime_adj(X509_getm_notBefore(certificate), -before * day) != nil
            && X509_gmtime_adj(X509_getm_notAfter(certificate), after * day) != nil
            && [(NID_subject_alt_name, names), (NID_ext_key_usage, usage)].allSatisfy { kind, value in
                guard let addition = X509V3_EXT_nconf_nid(nil, nil, kind, value) else { return false }
                defer { X509_EXTENSION_free(addition) }
                return X509_add_ext(certificate, addition, -1) == 1
            }
    }

    private static func read(_ text: String, with parse: (OpaquePointer) -> OpaquePointer?) -> OpaquePointer? {
        text.withCString { characters in
            let memory = BIO_new_mem_buf(characters, -1)
            defer { BIO_free(memory) }
            return memory.flatMap(parse)
        }
    }

    private static func text(_ write: (OpaquePointer) -> Int32) -> String? {
        guard let memory = BIO_new(BIO_s_mem()) else { return nil }
        defer { BIO_free(memory) }
        guard write(memory) == 1 else { return nil }
        var bytes = [UInt8](repeating: 0, count: BIO_ctrl_pending(memory))
        return BIO_read(memory, &bytes, Int32(bytes.count)) == bytes.count
            ? String(decoding: bytes, as: UTF8.self) : nil
    }
}
