import Dispatch

#if os(macOS)
    import Darwin
#else
    import Glibc
#endif

enum Terminal {
    static var isAvailable: Bool { isatty(STDIN_FILENO) == 1 && isatty(STDOUT_FILENO) == 1 }

    /// Takes the terminal over, and puts it back however `body` ends. `body` gets each heading until the player quits.
    static func withSteering(_ body: (AsyncStream<Direction?>) async throws -> Void) async rethrows {
        let (headings, steering) = AsyncStream<Direction?>.makeStream()
        let keyboard = DispatchSource.makeReadSource(fileDescriptor: STDIN_FILENO)
        keyboard.setEventHandler { readKey(into: steering) }
        // By default these would end the process with the terminal still ours, and with no goodbye to the others.
        let signals = [SIGINT, SIGTERM, SIGHUP].map { number in
            signal(number, SIG_IGN)
            let source = DispatchSource.makeSignalSource(signal: number)
            source.setEventHandler { steering.finish() }
            source.activate()
            return source
        }

        var original = termios()
        tcgetattr(STDIN_FILENO, &original)
        var raw = original
        raw.c_lflag &= ~tcflag_t(ICANON | ECHO | ISIG)
        tcsetattr(STDIN_FILENO, TCSANOW, &raw)
        show("\u{1B}[?1049h\u{1B}[?25l\u{1B}[?7l")  // The second screen, with no cursor and no wrapping.
        keyboard.activate()
        defer {
            keyboard.cancel()
            for source in signals { source.cancel() }
            show("\u{1B}[?7h\u{1B}[?25h\u{1B}[?1049l")
            tcsetattr(STDIN_FILENO, TCSAFLUSH, &original)
        }
        try await body(headings)
    }

    static func show(_ text: String) {
        print(text, terminator: "")
        fflush(nil)
    }

    private static func readKey(into steering: AsyncStream<Direction?>.Continuation) {
        var bytes = [UInt8](repeating: 0, count: 256)
        let count = read(STDIN_FILENO, &bytes, bytes.count)
        guard count > 0 else { return steering.finish() }
        // An arrow key is an escape sequence that ends in A, B, C or D.
        let isArrow = bytes.prefix(count).suffix(3).first == 0x1B
        switch (isArrow, Character(Unicode.Scalar(bytes[count - 1])).lowercased()) {
        case (true, "a"), (false, "w"): steering.yield(.up)
        case (true, "b"), (false, "s"): steering.yield(.down)
        case (true, "c"), (false, "d"): steering.yield(.right)
        case (true, "d"), (false, "a"): steering.yield(.left)
        case (_, " "): steering.yield(nil)
        case (_, "q"), (_, "\u{3}"): steering.finish()
        default: break
        }
    }
}
