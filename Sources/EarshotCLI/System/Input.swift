import Dispatch
import Earshot
import EarshotLibC

/// Reads a descriptor only as fast as it is asked to. A wait can be cancelled, and no byte is lost by that.
actor Input {
    private static let blockSize = 256 << 10

    static let standard = Input(descriptor: STDIN_FILENO)
    static var standardIsTerminal: Bool { isatty(STDIN_FILENO) == 1 }

    /// Nil for the input of a client.
    private let descriptor: Int32?
    /// It blocks, and gives no bytes at the end.
    private let read: @Sendable () throws(CommandError) -> [UInt8]
    private let hasMore: @Sendable () -> Bool
    /// A queue of its own gets a thread at once, however many other reads are blocked.
    private let reader = DispatchQueue(label: "earshot.input")
    private var buffer: ArraySlice<UInt8> = []
    private var ending: Result<Void, CommandError>?
    private var isReading = false
    private var waiters: [AsyncStream<Void>.Continuation] = []

    init(descriptor: Int32) {
        self.descriptor = descriptor
        hasMore = {
            var count: Int32 = 0
            return ioctl(descriptor, unreadCountRequest, &count) == 0 && count > 0
        }
        read = { () throws(CommandError) in try readSome(from: descriptor, limit: Self.blockSize) }
    }

    init(
        hasMore: @escaping @Sendable () -> Bool = { false },
        reading read: @escaping @Sendable () throws(CommandError) -> [UInt8]
    ) {
        (descriptor, self.hasMore, self.read) = (nil, hasMore, read)
    }

    /// Where a person can answer a prompt, if anywhere. Piped input never is that place.
    static var terminal: Input? {
        guard let (input, descriptor) = controllingTerminal else { return nil }
        // Reading from the background would stop the process.
        return [-1, getpgrp()].contains(tcgetpgrp(descriptor)) ? input : nil
    }

    private static let controllingTerminal: (Input, Int32)? = {
        if standardIsTerminal { return (standard, STDIN_FILENO) }
        let descriptor = open("/dev/tty", O_RDONLY | O_CLOEXEC)
        return descriptor < 0 ? nil : (Input(descriptor: descriptor), descriptor)
    }()

    /// The next line, without its LF or CRLF. Nil at the end.
    func line() async throws -> [UInt8]? {
        var searched = 0
        while true {
            if let end = buffer.dropFirst(searched).firstIndex(of: UInt8(ascii: "\n")) {
                defer { buffer = buffer[(end + 1)...] }
                return Array(buffer[..<end].dropLast(buffer[..<end].last == UInt8(ascii: "\r") ? 1 : 0))
            }
            searched = buffer.count
            guard searched <= Session.largestMessage else {
                throw CommandError(code: "tooLarge", message: "A line of the input is longer than 64 MiB.")
            }
            guard try await fill() else { return buffer.isEmpty ? nil : Array(exchange(&buffer, with: [])) }
        }
    }

    func text() async throws -> String? { try await line().map { String(decoding: $0, as: UTF8.self) } }

    /// Whatever comes next. Nil at the end.
    func block() async throws -> [UInt8]? {
        while buffer.isEmpty {
            guard try await fill() else { return nil }
        }
        return Array(exchange(&buffer, with: []))
    }

    /// Whether bytes have come that nobody has taken.
    var hasUnread: Bool {
        !buffer.isEmpty || (ending == nil && hasMore())
    }

    var hasEnded: Bool { ending != nil }

    func discardTyped() {
        if let descriptor { tcflush(descriptor, TCIFLUSH) }
        buffer = []
    }

    /// Says whether there may be more.
    private func fill() async throws -> Bool {
        if try ending?.get() != nil { return false }
        let (wake, waiter) = AsyncStream<Void>.makeStream()
        waiters.append(waiter)
        if !exchange(&isReading, with: true) {
            reader.async { [read] in
                let result = Result(catching: read)
                Task { await self.didRead(result) }
            }
        }
        for await _ in wake {}
        try Task.checkCancellation()
        return true
    }

    private func didRead(_ result: Result<[UInt8], CommandError>) {
        isReading = false
        if let bytes = try? result.get(), !bytes.isEmpty {
            if buffer.isEmpty { buffer = bytes[...] } else { buffer += bytes }
        } else {
            ending = result.map { _ in }
        }
        for waiter in exchange(&waiters, with: []) { waiter.finish() }
    }
}
