internal import CEarshotMicroHTTPD
import EarshotLibC

/// A file on its way to a browser, which can tell whether the browser has read it.
///
/// That all was written says nothing, since the two kernels hold megabytes. But a client that closes with bytes unread
/// resets the connection, and one that has read them all ends it in good order.
final class FileBody {
    private let file: Int32
    private let start: Int64
    private let size: Int64
    private let socket: Int32
    private let wasRead: (() -> Void)?
    private let wasSent: ((Int64) -> Void)?

    init(_ file: Int32, range: Range<Int64>, socket: Int32, wasRead: (() -> Void)?, wasSent: ((Int64) -> Void)?) {
        self.wasSent = wasSent
        (self.file, start, size, self.socket, self.wasRead) = (
            file, range.lowerBound, Int64(range.count), socket, wasRead
        )
    }

    /// The response closes the file. Given the descriptor itself, libmicrohttpd would spin on a file that has shrunk.
    func makeResponse() -> OpaquePointer? {
        let read: MHD_ContentReaderCallback = { body, offset, buffer, capacity in
            guard let body, let buffer else { return earshot_http_end_with_error }
            return Unmanaged<FileBody>.fromOpaque(body).takeUnretainedValue().read(at: Int64(offset), buffer, capacity)
        }
        // With the size unknown to it, libmicrohttpd asks once more at the end, before it closes the connection.
        let response = MHD_create_response_from_callback(
            wasRead == nil ? UInt64(size) : .max, 128 << 10, read, Unmanaged.passRetained(self).toOpaque()
        ) { if let body = $0 { close(Unmanaged<FileBody>.fromOpaque(body).takeRetainedValue().file) } }
        if wasRead != nil, let response { earshot_http_state_length(response, String(size)) }
        return response
    }

    private func read(at offset: Int64, _ buffer: UnsafeMutablePointer<CChar>, _ capacity: Int) -> Int {
        guard offset < size else {
            if endsInGoodOrder() { wasRead?() }
            return earshot_http_end_of_stream
        }
        let count = pread(file, buffer, min(capacity, Int(size - offset)), off_t(start + offset))
        if count > 0 { wasSent?(start + offset + Int64(count)) }
        return count > 0 ? count : earshot_http_end_with_error
    }

    /// Blocks this thread, which is the connection's own. TLS says no goodbye, since that would be left unread.
    private func endsInGoodOrder() -> Bool {
        shutdown(socket, Int32(SHUT_WR))
        var (unsent, patienceEnds) = (Int32.max, ContinuousClock.now)
        while true {
            var request = pollfd(fd: socket, events: Int16(POLLHUP), revents: 0)
            let hasHungUp = poll(&request, 1, 1000) > 0
            switch earshot_tcp_state(socket) {
            case earshot_tcp_closed: return earshot_socket_error(socket) == 0
            // The client has ended its side, and our last bytes are not acknowledged yet.
            case earshot_tcp_closing, earshot_tcp_last_ack: usleep(10_000)
            // Else only a server that is stopping has hung up.
            default: if hasHungUp { return false }
            }
            if exchange(&unsent, with: earshot_unacknowledged(socket)) != unsent {
                patienceEnds = .now + .seconds(HTTPLimits.idleSeconds)
            }
            guard .now < patienceEnds else { return false }
        }
    }
}
