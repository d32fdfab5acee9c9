import EarshotProtocol

/// Reads a stream by the count, for the protocols that run on one.
struct StreamReader: Sendable {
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

    /// Bytes with a 16-bit length in front.
    mutating func readBlob() async throws -> [UInt8] {
        try await read(exactly: TransferReply.size(fromHeader: read(exactly: TransferReply.headerSize)))
    }

    /// The records of a transfer's next batch. Call the closure away from the loop: it checks them.
    mutating func readBatch() async throws -> @Sendable () throws -> [UInt8] {
        let records = try await read(exactly: TransferBatch.size(fromHeader: read(exactly: TransferBatch.headerSize)))
        let checksum = try await read(exactly: TransferBatch.checksumSize)
        return { [crypto = stream.engine.crypto] in
            guard TransferBatch.checksum(of: records, crypto: crypto) == checksum else {
                throw Violation("a batch does not match its checksum")
            }
            return records
        }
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
