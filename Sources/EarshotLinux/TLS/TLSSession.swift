internal import CEarshotOpenSSL
import EarshotPlatform

/// One end of a TLS connection, from bytes to bytes. It never touches the socket.
final class TLSSession {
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
    private var isEstablished = false
    private var holdsPartOfRecord = true
    private var recordsSent = 0

    init(context: TLSContext, isDialler: Bool) throws(PlatformError) {
        guard let ssl = SSL_new(context.handle) else { throw PlatformError(openSSLCannot: "start TLS") }
        self.ssl = ssl
        guard let bio = pipe.makeBIO() else { throw PlatformError(openSSLCannot: "start TLS") }
        SSL_set_bio(ssl, bio, bio)
        if isDialler { SSL_set_connect_state(ssl) } else { SSL_set_accept_state(ssl) }
    }

    deinit { SSL_free(ssl) }

    /// Takes all of the ciphertext: OpenSSL keeps a record that is not whole yet.
    func decrypt(_ ciphertext: UnsafeRawBufferPointer, replies: inout [UInt8]) -> Progress {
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
        pipe.connect(output: &records) {
            recordsSent += 1 + plaintext.count / Self.largestRecord
            if recordsSent >= Self.recordsForOneKey, SSL_key_update(ssl, SSL_KEY_UPDATE_NOT_REQUESTED) == 1 {
                recordsSent = 0
            }
            return SSL_write(ssl, plaintext, Int32(plaintext.count)) == plaintext.count
                ? nil : .broken(takeOpenSSLError())
        }
    }

    func sayGoodbye(into records: inout [UInt8]) {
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
            progress.fault = isOtherVersion ? .incompatible : .broken("TLS failed: \(message)")
        }
        progress.hasEnded = true
    }
}

/// What OpenSSL reads from and writes to in place of a socket: buffers that are lent for one call.
private final class RecordPipe {
    var input = UnsafeRawBufferPointer(start: nil, count: 0)
    private var output: [UInt8] = []

    func connect<Result>(
        input lentInput: UnsafeRawBufferPointer = .init(start: nil, count: 0), output lentOutput: inout [UInt8],
        _ body: () -> Result
    ) -> Result {
        input = lentInput
        swap(&output, &lentOutput)
        // App code may share this thread, and an error that it left would be taken for ours.
        if ERR_peek_error() != 0 { ERR_clear_error() }
        defer {
            input = UnsafeRawBufferPointer(start: nil, count: 0)
            swap(&output, &lentOutput)
        }
        return body()
    }

    func makeBIO() -> OpaquePointer? {
        guard let method = Self.method, let bio = BIO_new(method) else { return nil }
        BIO_set_data(bio, Unmanaged.passUnretained(self).toOpaque())
        BIO_set_init(bio, 1)
        return bio
    }

    private static func owner(of bio: OpaquePointer?) -> RecordPipe {
        Unmanaged<RecordPipe>.fromOpaque(BIO_get_data(bio)).takeUnretainedValue()
    }

    /// Made once and only read afterwards.
    private nonisolated(unsafe) static let method: OpaquePointer? = {
        guard let method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "earshot") else { return nil }
        BIO_meth_set_write(method) { bio, bytes, count in
            RecordPipe.owner(of: bio).output += UnsafeRawBufferPointer(start: bytes, count: Int(count))
            return count
        }
        BIO_meth_set_read(method) { bio, buffer, capacity in
            let pipe = RecordPipe.owner(of: bio)
            earshot_bio_clear_retry(bio)
            guard !pipe.input.isEmpty else {
                earshot_bio_would_block(bio)
                return -1
            }
            let count = min(Int(capacity), pipe.input.count)
            UnsafeMutableRawBufferPointer(start: buffer, count: count).copyMemory(
                from: .init(rebasing: pipe.input[..<count]))
            pipe.input = UnsafeRawBufferPointer(rebasing: pipe.input[count...])
            return Int32(count)
        }
        BIO_meth_set_ctrl(method) { _, command, _, _ in command == BIO_CTRL_FLUSH ? 1 : 0 }
        return method
    }()
}
