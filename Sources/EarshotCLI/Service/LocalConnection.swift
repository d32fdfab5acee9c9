import Dispatch
import EarshotFoundation
import EarshotLibC
import EarshotLocking

/// A connection between the service and a client, with one JSON value a line. Sending never waits.
final class LocalConnection: Sendable {
    /// Closes the socket once no thread reads or writes it.
    private final class Socket: Sendable {
        let descriptor: Int32

        init(_ descriptor: Int32) { self.descriptor = descriptor }
        deinit { close(descriptor) }
    }

    /// A client that is stopped, or whose own output is stuck, is dropped when so much waits for it.
    private static let mostUnsent = 16 << 20

    private let socket: Socket
    private let input: Input
    private let writer = DispatchQueue(label: "earshot.local")
    private let unsent = Lock(0)

    init(_ descriptor: Int32) {
        let socket = Socket(descriptor)
        self.socket = socket
        input = Input { () throws(CommandError) in try readSome(from: socket.descriptor, limit: 64 << 10) }
    }

    /// Nil at the end of the connection.
    func receive<Value: Decodable>(_ type: Value.Type) async throws -> Value? {
        try await input.line().map { try JSONDecoder().decode(type, from: Data($0)) }
    }

    func send(_ value: some Encodable) {
        guard let line = (try? JSONEncoder().encode(value)).map({ Array($0) + [UInt8(ascii: "\n")] }) else { return }
        guard unsent.withLock(\.self) < Self.mostUnsent else { return cut() }
        unsent.withLock { $0 += line.count }
        writer.async { [self] in
            _ = writeAll(line, to: socket.descriptor)
            unsent.withLock { $0 -= line.count }
        }
    }

    /// Ends it once all has been written, which cancelling does not wait for.
    func finish() async {
        let (written, write) = AsyncStream<Void>.makeStream()
        writer.async { [self] in
            cut()
            write.finish()
        }
        for await _ in written {}
    }

    func cut() { shutdown(socket.descriptor, Int32(SHUT_RDWR)) }
}
