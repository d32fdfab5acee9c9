import EarshotProtocol

/// Reads a stream by the count, for the protocols that run on one.
struct StreamReader {
    let stream: ByteStream
    private var unread: ArraySlice<UInt8> = []

    init(_ stream: ByteStream) { self.stream = stream }

    mutating func read(exactly count: Int) async throws -> [UInt8] {
        var bytes: [UInt8] = []
        bytes.reserveCapacity(count)
        while bytes.count < count {
            if unread.isEmpty {
                guard let more = try await stream.read() else { throw Violation("a stream ended too early") }
                unread = more[...]
            }
            let part = unread.prefix(count - bytes.count)
            bytes += part
            unread = unread.dropFirst(part.count)
        }
        return bytes
    }

    mutating func readToEnd(limit: Int) async throws -> [UInt8] {
        var bytes = Array(exchange(&unread, with: []))
        while let more = try await stream.read() {
            guard bytes.count + more.count <= limit else { throw Violation("it sent more than \(limit) bytes") }
            bytes += more
        }
        return bytes
    }
}

extension EarshotError {
    init(_ violation: Violation, by peer: Peer) {
        self.init(Failure(.local(.protocolViolation), peer: peer.node, text: violation.what))
    }
}
