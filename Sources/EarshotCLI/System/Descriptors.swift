import Glibc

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
    guard errno == EAGAIN else { return errno == EINTR }
    var request = pollfd(fd: descriptor, events: Int16(event), revents: 0)
    poll(&request, 1, -1)
    return true
}

func describe(errno code: Int32) -> String { String(cString: strerror(code)).lowercased() }
