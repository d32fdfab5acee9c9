// The C library, and one spelling for each call that differs between systems. Darwin.swift has the same names.
#if os(Linux)
    @_exported import Glibc
    internal import CEarshotLibC

    public let streamSocket = Int32(SOCK_STREAM.rawValue)
    public let datagramSocket = Int32(SOCK_DGRAM.rawValue)
    public let openFileLimit = __rlimit_resource_t(RLIMIT_NOFILE.rawValue)
    public let unsentLowWaterOption: Int32 = 25
    public let clockWithSleep = CLOCK_BOOTTIME
    public let clockWithoutSleep = CLOCK_MONOTONIC
    /// Opens a folder only to reach its entries: `O_PATH`.
    public let searchOnly: Int32 = 0o10000000
    /// `UTIME_OMIT`.
    public let unchangedTime = (1 << 30) - 2
    /// For a lock that is held only for moments: a thread that finds it taken spins a little before it sleeps.
    public let briefMutexKind = Int32(PTHREAD_MUTEX_ADAPTIVE_NP)
    /// Where `dlsym` finds all that the process has loaded.
    public var everyLibrary: UnsafeMutableRawPointer? { nil }
    /// The `ioctl` that counts the bytes waiting to be read.
    public let unreadCountRequest = UInt(FIONREAD)
    /// Whether a socket that is bound to a multicast group can send. If not, it must be bound to all addresses.
    public let canSendFromGroup = true
    public let utf8Locale = "C.UTF-8"
    /// The program that opens an address or a folder on the desktop.
    public let desktopOpener = "xdg-open"
    public var blankSpawnSettings: (posix_spawn_file_actions_t, posix_spawnattr_t) { (.init(), .init()) }

    /// It does not block, and is closed on exec.
    public func makeSocket(_ family: Int32, _ type: Int32, protocol number: Int32 = 0) -> Int32 {
        socket(family, type | O_NONBLOCK | O_CLOEXEC, number)
    }

    /// Gives a socket like those of ``makeSocket(_:_:protocol:)``.
    public func acceptSocket(
        _ listener: Int32, _ address: UnsafeMutablePointer<sockaddr>?, _ length: UnsafeMutablePointer<socklen_t>?
    ) -> Int32 {
        accept4(listener, address, length, O_NONBLOCK | O_CLOEXEC)
    }

    /// Lets a listener take a port that only ended connections hold.
    public func allowReuse(of port: UInt16, by socket: Int32) { setOption(socket, SOL_SOCKET, SO_REUSEADDR, Int32(1)) }

    /// Has a socket send and receive on one interface alone.
    public func tie(_ socket: Int32, isIPv6: Bool, toInterface index: UInt32) -> Bool {
        var name = [CChar](repeating: 0, count: Int(IF_NAMESIZE))
        return if_indextoname(index, &name) != nil
            && setsockopt(socket, SOL_SOCKET, SO_BINDTODEVICE, name, socklen_t(strlen(name))) == 0
    }

    /// Has an IPv4 socket send on the interface with this address, and hear only the groups that it joins itself.
    /// - Returns: What joins `group` there; nil if it cannot send there.
    public func aimMulticast(
        _ socket: Int32, at group: in_addr, from own: in_addr, interface index: UInt32, isTied: Bool = false
    ) -> (() -> Bool)? {
        let request = ip_mreqn(imr_multiaddr: group, imr_address: own, imr_ifindex: Int32(index))
        // An emulator such as qemu-user refuses these three. Two only refine, and a tie does the work of the last.
        setOption(socket, IPPROTO_IP, IP_MULTICAST_ALL, Int32(0))
        setOption(socket, IPPROTO_IP, IP_UNICAST_IF, index.bigEndian)
        if setOption(socket, IPPROTO_IP, IP_MULTICAST_IF, request) {
            return { setOption(socket, IPPROTO_IP, IP_ADD_MEMBERSHIP, request) }
        }
        guard errno == ENOPROTOOPT, isTied || tie(socket, isIPv6: false, toInterface: index) else { return nil }
        // It would also garble the index.
        return { setOption(socket, IPPROTO_IP, IP_ADD_MEMBERSHIP, ip_mreq(imr_multiaddr: group, imr_interface: own)) }
    }

    /// The user at the other end of a Unix socket.
    public func user(at socket: Int32) -> uid_t? {
        var peer: (process: pid_t, user: uid_t, group: gid_t) = (0, 0, 0)
        var size = socklen_t(MemoryLayout.size(ofValue: peer))
        return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? peer.user : nil
    }

    /// The bytes of an address that `getifaddrs` has given.
    public func size(of address: UnsafePointer<sockaddr>, expecting size: Int) -> Int { size }

    /// Returns when the disk itself has the file.
    public func syncToDisk(_ descriptor: Int32) -> Int32 { fsync(descriptor) }

    /// Fails with `EEXIST` if the new name is taken.
    public func renameExclusively(_ folder: Int32, _ name: [CChar], _ newFolder: Int32, _ newName: [CChar]) -> Int32 {
        renameat2(folder, name, newFolder, newName, 1)
    }

    /// A path that leads to an open folder, wherever that is now.
    public func path(ofFolder descriptor: Int32) -> [UInt8]? { Array("/proc/self/fd/\(descriptor)".utf8) }

    /// For the command, not for a library. It lets the allocator keep a few windows of freed memory. With less, a transfer's buffers go back to the kernel and are
    /// faulted in again.
    public func tuneProcess() {
        mallopt(M_MMAP_THRESHOLD, 4 << 20)
        mallopt(M_TRIM_THRESHOLD, 8 << 20)
    }

    extension stat {
        public var modified: timespec { st_mtim }
        public var changed: timespec { st_ctim }
    }

    extension sigaction {
        public mutating func setHandler(_ handler: @escaping @convention(c) (Int32) -> Void) {
            __sigaction_handler.sa_handler = handler
        }
    }
#endif
