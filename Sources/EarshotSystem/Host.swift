import EarshotLibC

package func hostName() -> String {
    var name = [CChar](repeating: 0, count: 256)
    gethostname(&name, name.count - 1)
    return String(terminated: name)
}

/// In a process that has closed its standard error, that number may be one of our own sockets or files. All of those are
/// closed on exec, as an inherited descriptor never is.
package func writeToStandardError(_ text: String) {
    guard fcntl(STDERR_FILENO, F_GETFD) == 0 else { return }
    _ = write(STDERR_FILENO, text, text.utf8.count)
}

/// libuv aborts when it closes a descriptor of its own below 3, so it must not get one that the host has closed.
package func keepingStandardDescriptors<Value>(_ body: () -> Value) -> Value {
    let standIns = (0...2).filter { fcntl($0, F_GETFD) < 0 }.map { _ in open("/dev/null", O_RDONLY | O_CLOEXEC) }
    defer { for descriptor in standIns { close(descriptor) } }
    return body()
}
