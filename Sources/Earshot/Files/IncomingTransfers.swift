/// The transfers that are coming in, by the name of their partial data. Two must never write the same.
final class IncomingTransfers {
    private var streams: [String: ByteStream] = [:]
    private let waiters: Waiters

    init(waiters: Waiters) { self.waiters = waiters }

    func stream(writing name: String) -> ByteStream? { streams[name] }

    /// False while another has that name.
    func claim(_ name: String, for stream: ByteStream) -> Bool {
        guard streams[name] == nil else { return false }
        streams[name] = stream
        return true
    }

    /// Release the stream outside the lock, since that closes it.
    func release(_ name: String) -> ByteStream? {
        waiters.raise(.transferEnded)
        return streams.removeValue(forKey: name)
    }
}
