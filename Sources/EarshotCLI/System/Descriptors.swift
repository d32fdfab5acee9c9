import EarshotApp
import EarshotLibC

/// One that was closed, as with `>&-`, would be taken by the next file or socket, and that would get the output.
/// Its stand-in is opened the wrong way round, so that using it fails as before.
func reserveStandardDescriptors() {
    for descriptor in [STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO] where fcntl(descriptor, F_GETFD) < 0 {
        _ = open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY)
    }
}

/// Dispatch aborts if it cannot open what it needs for signals and timers, so a low limit is caught before that.
func requireSpareDescriptors() throws(CommandError) {
    let needed = 32
    var limit = rlimit()
    guard getrlimit(openFileLimit, &limit) == 0 else { return }
    let numbers = 0..<Int32(clamping: limit.rlim_cur)
    let free = Array(numbers.lazy.filter { fcntl($0, F_GETFD) < 0 }.prefix(needed)).count
    guard free < needed else { return }
    throw CommandError(
        code: "system",
        message:
            "The limit of \(limit.rlim_cur) open files is too low: Earshot needs \(numbers.count - free + needed) or more. Raise it, as with \"ulimit -n 1024\"."
    )
}

/// Gives the error number if it fails.
func writeAll(_ bytes: [UInt8], to descriptor: Int32) -> Int32? {
    var rest = bytes[...]
    while !rest.isEmpty {
        let count = rest.withUnsafeBytes { write(descriptor, $0.baseAddress, $0.count) }
        if count >= 0 {
            rest = rest.dropFirst(count)
        } else if !mayRetry(descriptor, waitingFor: POLLOUT) {
            return errno
        }
    }
    return nil
}

/// Gives no bytes at the end of the input.
func readSome(from descriptor: Int32, limit: Int) throws(CommandError) -> [UInt8] {
    var failure: Int32?
    let bytes = [UInt8](unsafeUninitializedCapacity: limit) { buffer, count in
        repeat {
            count = read(descriptor, buffer.baseAddress, limit)
        } while count < 0 && mayRetry(descriptor, waitingFor: POLLIN)
        if count < 0 { (failure, count) = (errno, 0) }
    }
    if let failure { throw CommandError(code: "input", message: "Cannot read the input: \(describe(errno: failure)).") }
    return bytes
}

/// A descriptor that we inherit may have been left non-blocking by another program.
private func mayRetry(_ descriptor: Int32, waitingFor event: Int32) -> Bool {
    // A job in the background may not read its terminal, so it waits for `fg`, and goes on working meanwhile.
    if errno == EIO, event == POLLIN {
        guard ![-1, getpgrp()].contains(tcgetpgrp(descriptor)) else {
            errno = EIO
            return false
        }
        usleep(100_000)
        return true
    }
    guard errno == EAGAIN else { return errno == EINTR }
    var request = pollfd(fd: descriptor, events: Int16(event), revents: 0)
    poll(&request, 1, -1)
    return true
}

/// Nil unless it is a terminal that we may draw on.
func terminalWidth(of descriptor: Int32) -> Int? {
    var size = winsize()
    guard ioctl(descriptor, UInt(TIOCGWINSZ), &size) == 0, [-1, getpgrp()].contains(tcgetpgrp(descriptor)) else {
        return nil
    }
    return size.ws_col > 1 ? Int(size.ws_col) : 80
}
