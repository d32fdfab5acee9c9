/// The controlling terminal, for the two classes that need a person. Piped input is never read.
@MainActor
final class Terminal {
    private let descriptor: Int32
    private let source: any DispatchSourceRead

    /// Nil when there is none, or the process is in its background.
    init?(onLine: @escaping @MainActor (String?) -> Void) {
        let descriptor = open("/dev/tty", O_RDWR | O_CLOEXEC | O_NONBLOCK)
        guard descriptor >= 0, tcgetpgrp(descriptor) == getpgrp() else {
            if descriptor >= 0 { Glibc.close(descriptor) }
            return nil
        }
        self.descriptor = descriptor
        source = DispatchSource.makeReadSource(fileDescriptor: descriptor, queue: .main)
        source.setEventHandler {
            var bytes = [UInt8](repeating: 0, count: 4096)
            let count = read(descriptor, &bytes, bytes.count)
            guard count >= 0 || errno != EAGAIN else { return }
            let line =
                count > 0
                ? String(decoding: bytes[..<count], as: UTF8.self).trimmingCharacters(in: .whitespacesAndNewlines) : nil
            MainActor.assumeIsolated { onLine(line?.lowercased()) }
        }
        source.setCancelHandler { @Sendable in Glibc.close(descriptor) }
        discardTyped()
        source.activate()
    }

    isolated deinit { source.cancel() }

    /// What was typed before a question is no answer to it.
    func discardTyped() { tcflush(descriptor, TCIFLUSH) }

    func show(_ text: String) { _ = write(descriptor, text, text.utf8.count) }
}
