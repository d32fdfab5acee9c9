// The twin of Linux.swift, which says what each name is for. It is type-checked, and has never been run.
#if os(macOS)
    @_exported import Darwin

    public let streamSocket = SOCK_STREAM
    public let datagramSocket = SOCK_DGRAM
    public let openFileLimit = RLIMIT_NOFILE
    public let unsentLowWaterOption = TCP_NOTSENT_LOWAT
    public let clockWithSleep = _CLOCK_MONOTONIC_RAW
    public let clockWithoutSleep = _CLOCK_UPTIME_RAW
    public let searchOnly = O_EXEC
    public let unchangedTime = Int(UTIME_OMIT)
    public let briefMutexKind = PTHREAD_MUTEX_NORMAL
    /// `RTLD_DEFAULT`.
    public var everyLibrary: UnsafeMutableRawPointer? { UnsafeMutableRawPointer(bitPattern: -2) }
    /// `FIONREAD`, a macro that Swift cannot import.
    public let unreadCountRequest: UInt = 0x4004_667f
    public let canSendFromGroup = false
    public let utf8Locale = "UTF-8"
    public let desktopOpener = "open"
    public var blankSpawnSettings: (posix_spawn_file_actions_t?, posix_spawnattr_t?) { (nil, nil) }

    public func makeSocket(_ family: Int32, _ type: Int32, protocol number: Int32 = 0) -> Int32 {
        prepared(socket(family, type, number))
    }

    public func acceptSocket(
        _ listener: Int32, _ address: UnsafeMutablePointer<sockaddr>?, _ length: UnsafeMutablePointer<socklen_t>?
    ) -> Int32 {
        prepared(accept(listener, address, length))
    }

    private func prepared(_ socket: Int32) -> Int32 {
        guard socket >= 0 else { return socket }
        _ = fcntl(socket, F_SETFD, FD_CLOEXEC)
        _ = fcntl(socket, F_SETFL, O_NONBLOCK)
        setOption(socket, SOL_SOCKET, SO_NOSIGPIPE, Int32(1))
        return socket
    }

    /// Here the option would also let it take part of a port on which another program listens.
    public func allowReuse(of port: UInt16, by socket: Int32) {
        var end = sockaddr_in()
        (end.sin_family, end.sin_port, end.sin_addr.s_addr) = (
            sa_family_t(AF_INET), port.bigEndian, inet_addr("127.0.0.1")
        )
        var (kernelForm, probe) = (unsafeBitCast(end, to: sockaddr.self), Darwin.socket(AF_INET, SOCK_STREAM, 0))
        defer { close(probe) }
        guard connect(probe, &kernelForm, socklen_t(MemoryLayout<sockaddr>.size)) != 0 else { return }
        setOption(socket, SOL_SOCKET, SO_REUSEADDR, Int32(1))
    }

    public func tie(_ socket: Int32, isIPv6: Bool, toInterface index: UInt32) -> Bool {
        setOption(socket, isIPv6 ? IPPROTO_IPV6 : IPPROTO_IP, isIPv6 ? IPV6_BOUND_IF : IP_BOUND_IF, index)
    }

    /// A socket here hears only its own groups anyway.
    public func aimMulticast(
        _ socket: Int32, at group: in_addr, from own: in_addr, interface index: UInt32, isTied: Bool = false
    ) -> (() -> Bool)? {
        guard setOption(socket, IPPROTO_IP, IP_MULTICAST_IF, own) else { return nil }
        return { setOption(socket, IPPROTO_IP, IP_ADD_MEMBERSHIP, ip_mreq(imr_multiaddr: group, imr_interface: own)) }
    }

    public func user(at socket: Int32) -> uid_t? {
        var (user, group) = (uid_t(), gid_t())
        return getpeereid(socket, &user, &group) == 0 ? user : nil
    }

    /// A netmask ends with its last byte that is not zero.
    public func size(of address: UnsafePointer<sockaddr>, expecting size: Int) -> Int {
        min(size, Int(address.pointee.sa_len))
    }

    /// `fsync` leaves the data in the drive's cache. Only a file system that lacks the full sync gets that instead.
    public func syncToDisk(_ descriptor: Int32) -> Int32 {
        if fcntl(descriptor, F_FULLFSYNC) == 0 { return 0 }
        return [ENOTSUP, ENOTTY, EINVAL].contains(errno) ? fsync(descriptor) : -1
    }

    public func renameExclusively(_ folder: Int32, _ name: [CChar], _ newFolder: Int32, _ newName: [CChar]) -> Int32 {
        renameatx_np(folder, name, newFolder, newName, UInt32(RENAME_EXCL))
    }

    public func path(ofFolder descriptor: Int32) -> [UInt8]? {
        var path = [UInt8](repeating: 0, count: Int(MAXPATHLEN))
        return fcntl(descriptor, F_GETPATH, &path) == 0 ? Array(path.prefix { $0 != 0 }) : nil
    }

    /// A process starts with room for only 256 open files.
    public func tuneProcess() {
        var limit = rlimit()
        guard getrlimit(RLIMIT_NOFILE, &limit) == 0 else { return }
        limit.rlim_cur = max(limit.rlim_cur, min(limit.rlim_max, rlim_t(OPEN_MAX)))
        setrlimit(RLIMIT_NOFILE, &limit)
    }

    extension stat {
        public var modified: timespec { st_mtimespec }
        public var changed: timespec { st_ctimespec }
    }

    extension sigaction {
        public mutating func setHandler(_ handler: @escaping @convention(c) (Int32) -> Void) {
            __sigaction_u.__sa_handler = handler
        }
    }
#endif
