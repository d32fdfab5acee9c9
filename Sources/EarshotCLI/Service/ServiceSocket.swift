import Dispatch
import Earshot
import EarshotApp
import EarshotFoundation
import EarshotLibC

/// The socket in the home folder at which the service meets its clients. Only the same user gets through, at either end.
final class ServiceSocket: Sendable {
    private static let name = "service.socket"

    private let home: String
    private let lock: ServiceLock
    private let descriptor: Int32

    /// Clients can connect from now on, and wait until ``connections()`` is read.
    init(home: String) throws {
        (self.home, lock) = (home, try ServiceLock(home: home))
        // With the lock, a socket that is there is one that a service has left behind.
        unlink("\(home)/\(Self.name)")
        guard let descriptor = Self.open(in: home, with: bind), chmod("\(home)/\(Self.name)", 0o600) == 0,
            fcntl(descriptor, F_SETFL, O_NONBLOCK) == 0, listen(descriptor, SOMAXCONN) == 0
        else {
            let message = "Cannot make the service's socket in \(home.escapedForDisplay): \(describe(errno: errno))."
            throw CommandError(code: "storage", message: message)
        }
        self.descriptor = descriptor
    }

    deinit {
        unlink("\(home)/\(Self.name)")
        close(descriptor)
    }

    /// Nil if no service runs with that home folder.
    static func connect(home: String) throws -> LocalConnection? {
        guard let descriptor = open(in: home, with: EarshotLibC.connect) else { return nil }
        let connection = LocalConnection(descriptor)
        guard isOwnUser(at: descriptor) else {
            throw CommandError(
                code: "notPermitted", message: "The service of \(home.escapedForDisplay) runs as another user.")
        }
        return connection
    }

    func connections() -> AsyncStream<LocalConnection> {
        let (connections, found) = AsyncStream<LocalConnection>.makeStream()
        let source = DispatchSource.makeReadSource(fileDescriptor: descriptor, queue: .global())
        source.setEventHandler { [self] in
            let client = acceptSocket(descriptor, nil, nil)
            // With no descriptor to spare, the client stays in the queue, and would wake this again at once.
            if client < 0, errno != EAGAIN { usleep(100_000) }
            guard client >= 0 else { return }
            _ = fcntl(client, F_SETFL, 0)
            let connection = LocalConnection(client)
            if Self.isOwnUser(at: client) { found.yield(connection) }
        }
        nonisolated(unsafe) let running = source
        found.onTermination = { _ in running.cancel() }
        source.activate()
        return connections
    }

    private static func open(in home: String, with call: (Int32, UnsafePointer<sockaddr>?, socklen_t) -> Int32)
        -> Int32?
    {
        // A socket's path may have only about 100 bytes, and a home's may have more. Linux has a short one for any open folder.
        let folder = EarshotLibC.open(home, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
        guard folder >= 0 else { return nil }
        defer { close(folder) }
        var address = sockaddr_un()
        address.sun_family = sa_family_t(AF_UNIX)
        guard let path = path(ofFolder: folder).map({ $0 + "/\(name)".utf8 }) else { return nil }
        guard path.count < MemoryLayout.size(ofValue: address.sun_path) else {
            errno = ENAMETOOLONG
            return nil
        }
        withUnsafeMutableBytes(of: &address.sun_path) { $0.copyBytes(from: path) }
        let descriptor = makeSocket(AF_UNIX, streamSocket)
        _ = fcntl(descriptor, F_SETFL, 0)
        let status = withUnsafeBytes(of: &address) {
            call(descriptor, $0.baseAddress?.assumingMemoryBound(to: sockaddr.self), socklen_t($0.count))
        }
        if status != 0 { close(descriptor) }
        return status == 0 ? descriptor : nil
    }

    private static func isOwnUser(at descriptor: Int32) -> Bool { user(at: descriptor) == geteuid() }
}

/// Held by the one program that owns a home folder's outbox.
final class ServiceLock: Sendable {
    private let descriptor: Int32

    init(home: String) throws {
        try? FileManager.default.createDirectory(
            atPath: home, withIntermediateDirectories: true, attributes: [.posixPermissions: 0o700])
        let descriptor = open("\(home)/service.lock", O_RDWR | O_CREAT | O_CLOEXEC, 0o600)
        guard descriptor >= 0, flock(descriptor, LOCK_EX | LOCK_NB) == 0 else {
            let (code, home) = (errno, home.escapedForDisplay)
            close(descriptor)
            throw code == EWOULDBLOCK
                ? CommandError(
                    code: "busy",
                    message: "A service runs already with the home folder \(home). \"earshot ui\" shows it.")
                : CommandError(
                    code: "storage", message: "Cannot lock the home folder \(home): \(describe(errno: code)).")
        }
        self.descriptor = descriptor
    }

    deinit { close(descriptor) }
}
