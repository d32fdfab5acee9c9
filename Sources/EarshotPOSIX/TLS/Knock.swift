internal import CEarshotOpenSSL
import EarshotLocking
import EarshotPlatform

/// A dialler's proof, in its ClientHello, that it knows the listener's ID.
///
/// It is the binder of an external pre-shared key that follows from the ID (RFC 8446, section 4.2.11). The binder covers
/// the dialler's key share, so a copy is of no use to anyone else. The key is only offered: the handshake never uses it.
enum Knock {
    /// The same for every listener, so that it gives none away.
    static let identity: StaticString = "earshot"

    /// The caller owns the result.
    static func session(forKey digest: [UInt8], on ssl: OpaquePointer?) -> OpaquePointer? {
        let secret = OpenSSLCryptography().hmacSHA256(key: digest, message: Array("earshot knock".utf8))
        let aes128WithSHA256: [UInt8] = [0x13, 0x01]
        guard let session = SSL_SESSION_new() else { return nil }
        guard SSL_SESSION_set1_master_key(session, secret, secret.count) == 1,
            SSL_SESSION_set_cipher(session, SSL_CIPHER_find(ssl, aes128WithSHA256)) == 1,
            SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION) == 1
        else {
            SSL_SESSION_free(session)
            return nil
        }
        return session
    }
}

/// Checks knocks for a hidden listener, by letting a TLS server that has no certificate begin a handshake with the key.
///
/// Unchecked because OpenSSL's part is not changed after `init`.
final class KnockVerifier: @unchecked Sendable {
    /// One connection's first bytes, until they show whether it has knocked.
    final class Check {
        enum Verdict {
            case incomplete
            case stranger
            /// With all the bytes so far.
            case knocked([UInt8])
        }

        /// Several times a ClientHello with a post-quantum key share.
        private static let largestHello = 16 << 10

        private let verifier: KnockVerifier
        private let ssl: OpaquePointer
        private let pipe = RecordPipe()
        private var received: [UInt8] = []

        init(for verifier: KnockVerifier) throws(PlatformError) {
            guard let ssl = SSL_new(verifier.context) else { throw PlatformError(openSSLCannot: "start TLS") }
            (self.verifier, self.ssl) = (verifier, ssl)
            guard let bio = pipe.makeBIO() else { throw PlatformError(openSSLCannot: "start TLS") }
            SSL_set_bio(ssl, bio, bio)
            SSL_set_accept_state(ssl)
            earshot_set_owner(ssl, Unmanaged.passUnretained(verifier).toOpaque())
        }

        deinit {
            OpenSSLGate.enter()
            defer { OpenSSLGate.leave() }
            SSL_free(ssl)
        }

        func add(_ bytes: UnsafeRawBufferPointer) -> Verdict {
            guard received.count + bytes.count <= Self.largestHello else { return .stranger }
            received += bytes
            var answer: [UInt8] = []
            let status = pipe.connect(input: bytes, output: &answer) { SSL_get_error(ssl, SSL_do_handshake(ssl)) }
            ERR_clear_error()
            guard status == SSL_ERROR_WANT_READ else { return .stranger }
            guard !answer.isEmpty else { return .incomplete }
            return SSL_session_reused(ssl) == 1 && verifier.remember(helloOf: ssl) ? .knocked(received) : .stranger
        }
    }

    /// Between this many knocks and twice as many are remembered.
    private static let generation = 8192

    private let context: OpaquePointer
    private let keyDigest: [UInt8]
    private let seen = Lock((recent: Set<[UInt8]>(), older: Set<[UInt8]>()))

    init(keyDigest: [UInt8]) throws(PlatformError) {
        guard let context = SSL_CTX_new(TLS_server_method()) else { throw PlatformError(openSSLCannot: "set up TLS") }
        (self.context, self.keyDigest) = (context, keyDigest)
        guard earshot_restrict_context(context, TLSContext.largestCertificateMessage) == 1,
            SSL_CTX_set_ciphersuites(context, TLSContext.cipherSuites) == 1
        else { throw PlatformError(openSSLCannot: "set up TLS") }
        SSL_CTX_set_psk_find_session_callback(context) { ssl, _, _, session in
            let verifier = Unmanaged<KnockVerifier>.fromOpaque(earshot_owner(ssl)).takeUnretainedValue()
            session?.pointee = Knock.session(forKey: verifier.keyDigest, on: ssl)
            return 1
        }
    }

    deinit {
        OpenSSLGate.enter()
        defer { OpenSSLGate.leave() }
        SSL_CTX_free(context)
    }

    /// Says whether the hello is new. Whoever replays one could not read the answer, but would learn that the same
    /// device is there.
    @discardableResult
    func remember(helloOf ssl: OpaquePointer) -> Bool {
        var clientRandom = [UInt8](repeating: 0, count: 32)
        SSL_get_client_random(ssl, &clientRandom, clientRandom.count)
        return seen.withLock { seen in
            if seen.recent.count >= Self.generation { seen = ([], seen.recent) }
            return !seen.older.contains(clientRandom) && seen.recent.insert(clientRandom).inserted
        }
    }
}
