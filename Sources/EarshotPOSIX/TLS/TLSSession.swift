internal import CEarshotOpenSSL
import EarshotPlatform

/// One end of a TLS connection, from bytes to bytes. It never touches the socket.
final class TLSSession {
    enum Role {
        case listener
        /// With the digest of the only key that may answer, if one is meant.
        case dialler(of: [UInt8]?)

        init(_ target: DialTarget?) { self = target.map { .dialler(of: $0.keyDigest) } ?? .listener }
    }

    struct Progress {
        var proof: (keyDigest: [UInt8], exporter: [UInt8])?
        var plaintext: [UInt8] = []
        var hasEnded = false
        var fault: StreamFault?
    }

    private static let largestRecord = 16 << 10
    private static let exporterLabel = "EXPORTER-earshot-1"
    /// Well within the safe number of AES-GCM records for one key (RFC 8446, section 5.5). OpenSSL does not count them.
    private static let recordsForOneKey = 1 << 23

    private let ssl: OpaquePointer
    private let pipe = RecordPipe()
    private var meantKey: [UInt8]?
    private var wrongKey: [UInt8]?
    /// Set on a hidden listener until the dialler has knocked. Until then `ssl` sees nothing, and so says nothing.
    private var awaitedKnock: KnockVerifier.Check?
    /// Set on a listener that is not hidden: what it answers now must not serve as a knock later.
    private var laterKnocks: KnockVerifier?
    private var isEstablished = false
    private var holdsPartOfRecord = true
    private var recordsSent = 0

    init(context: TLSContext, role: Role) throws(PlatformError) {
        OpenSSLGate.enter()
        defer { OpenSSLGate.leave() }
        guard let ssl = SSL_new(context.handle) else { throw PlatformError(openSSLCannot: "start TLS") }
        self.ssl = ssl
        guard let bio = pipe.makeBIO() else { throw PlatformError(openSSLCannot: "start TLS") }
        SSL_set_bio(ssl, bio, bio)
        earshot_set_owner(ssl, Unmanaged.passUnretained(self).toOpaque())
        switch role {
        case .listener:
            SSL_set_accept_state(ssl)
            if context.isHidden.load(ordering: .sequentiallyConsistent) {
                awaitedKnock = try .init(for: context.knocks)
            } else {
                laterKnocks = context.knocks
            }
        case .dialler(let key):
            SSL_set_connect_state(ssl)
            meantKey = key
            SSL_set_psk_use_session_callback(ssl) { ssl, retryHash, identity, identityLength, session in
                // A listener that asks for a second ClientHello has judged the first.
                guard retryHash == nil, let key = TLSSession.owner(of: ssl).meantKey else { return 1 }
                identity?.pointee = Knock.identity.utf8Start
                identityLength?.pointee = Knock.identity.utf8CodeUnitCount
                session?.pointee = Knock.session(forKey: key, on: ssl)
                return 1
            }
        }
    }

    deinit {
        OpenSSLGate.enter()
        defer { OpenSSLGate.leave() }
        SSL_free(ssl)
    }

    static func owner(of ssl: OpaquePointer?) -> TLSSession {
        Unmanaged<TLSSession>.fromOpaque(earshot_owner(ssl)).takeUnretainedValue()
    }

    func accepts(_ certificate: OpaquePointer?) -> Bool {
        guard let meantKey else { return true }
        let shown = keyDigest(ofCertificate: certificate)
        if shown != meantKey { wrongKey = shown }
        return shown == meantKey
    }

    /// Takes all of the ciphertext: OpenSSL keeps a record that is not whole yet.
    func decrypt(_ ciphertext: UnsafeRawBufferPointer, replies: inout [UInt8]) -> Progress {
        OpenSSLGate.enter()
        defer { OpenSSLGate.leave() }
        switch awaitedKnock?.add(ciphertext) {
        case nil: return read(ciphertext, replies: &replies)
        case .incomplete: return Progress()
        case .stranger: return Progress(hasEnded: true)
        case .knocked(let hello):
            awaitedKnock = nil
            return hello.withUnsafeBytes { read($0, replies: &replies) }
        }
    }

    private func read(_ ciphertext: UnsafeRawBufferPointer, replies: inout [UInt8]) -> Progress {
        pipe.connect(input: ciphertext, output: &replies) {
            var progress = Progress()
            if !isEstablished { shakeHands(&progress) }
            guard isEstablished, !progress.hasEnded, !pipe.input.isEmpty else { return progress }
            var status: Int32 = 1
            let capacity = pipe.input.count + (holdsPartOfRecord ? Self.largestRecord : 0)
            progress.plaintext = Array(unsafeUninitializedCapacity: capacity) {
                buffer, count in
                while status > 0, !pipe.input.isEmpty {
                    status = SSL_read(ssl, buffer.baseAddress?.advanced(by: count), Int32(buffer.count - count))
                    count += Int(max(0, status))
                }
            }
            holdsPartOfRecord = status <= 0
            if status <= 0 { note(status, in: &progress) }
            return progress
        }
    }

    func encrypt(_ plaintext: [UInt8], into records: inout [UInt8]) -> StreamFault? {
        OpenSSLGate.enter()
        defer { OpenSSLGate.leave() }
        return pipe.connect(output: &records) {
            recordsSent += 1 + plaintext.count / Self.largestRecord
            if recordsSent >= Self.recordsForOneKey, SSL_key_update(ssl, SSL_KEY_UPDATE_NOT_REQUESTED) == 1 {
                recordsSent = 0
            }
            return SSL_write(ssl, plaintext, Int32(plaintext.count)) == plaintext.count
                ? nil : .broken(takeOpenSSLError())
        }
    }

    func sayGoodbye(into records: inout [UInt8]) {
        OpenSSLGate.enter()
        defer { OpenSSLGate.leave() }
        pipe.connect(output: &records) {
            if SSL_shutdown(ssl) < 0 { ERR_clear_error() }
        }
    }

    private func shakeHands(_ progress: inout Progress) {
        let status = SSL_do_handshake(ssl)
        guard status == 1 else { return note(status, in: &progress) }
        var (name, nameLength): (UnsafePointer<UInt8>?, UInt32) = (nil, 0)
        SSL_get0_alpn_selected(ssl, &name, &nameLength)
        var exporter = [UInt8](repeating: 0, count: 32)
        let label = Self.exporterLabel
        guard nameLength > 0, let digest = keyDigest(ofCertificate: SSL_get0_peer_certificate(ssl)),
            SSL_export_keying_material(ssl, &exporter, exporter.count, label, label.utf8.count, nil, 0, 0) == 1
        else {
            (progress.hasEnded, progress.fault) = (true, .incompatible)
            return ERR_clear_error()
        }
        isEstablished = true
        laterKnocks.take()?.remember(helloOf: ssl)
        progress.proof = (digest, exporter)
    }

    private func note(_ status: Int32, in progress: inout Progress) {
        switch SSL_get_error(ssl, status) {
        case SSL_ERROR_NONE, SSL_ERROR_WANT_READ:
            return
        case SSL_ERROR_ZERO_RETURN:
            break
        default:
            let isOtherVersion = ERR_GET_REASON(ERR_peek_last_error()) == SSL_R_TLSV1_ALERT_NO_APPLICATION_PROTOCOL
            let message = takeOpenSSLError()
            progress.fault =
                wrongKey.map(StreamFault.wrongKey)
                ?? (isOtherVersion ? .incompatible : .broken("TLS failed: \(message)"))
        }
        progress.hasEnded = true
    }
}

extension TLSSession: SecureSession {
    func receive(_ ciphertext: [UInt8], replies: inout [UInt8]) -> [StreamEvent] {
        let progress = ciphertext.withUnsafeBytes { decrypt($0, replies: &replies) }
        return [
            progress.proof.map { .secured(keyDigest: $0.keyDigest, exporter: $0.exporter) },
            progress.plaintext.isEmpty ? nil : .received(progress.plaintext),
            progress.hasEnded ? .closed(progress.fault) : nil,
        ].compactMap(\.self)
    }
}
