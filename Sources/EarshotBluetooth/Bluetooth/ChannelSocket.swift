internal import CEarshotSystemd
import EarshotPOSIX
import EarshotPlatform
import EarshotSystem
import Glibc

/// The system calls for L2CAP channels over LE. They need no privilege and no pairing.
enum ChannelSocket {
    private static let family: Int32 = 31
    private static let level: Int32 = 274
    private static let sendMTUOption: Int32 = 12
    private static let flags = O_NONBLOCK | O_CLOEXEC
    /// The kernel doubles it, and charges about 1 KiB for each packet of 23 to 250 bytes. So some fifty packets wait.
    private static let sendBuffer: Int32 = 24 << 10
    /// A write is taken only if all of its packets fit at once, and a socket is called writable when half is free.
    private static let largestWrite = 490
    /// The least that any device must take.
    private static let smallestMTU = 23

    /// Gives the socket and the PSM that the kernel chose.
    static func listen(at adapter: DeviceAddress, on loop: EventLoop) throws(PlatformError) -> (
        WatchedDescriptor, UInt16
    ) {
        let socket = try open(at: adapter, on: loop)
        guard Glibc.listen(socket.descriptor, 16) == 0,
            let bound = address(filledBy: { getsockname(socket.descriptor, $0, $1) == 0 })
        else { throw failure(to: "listen", closing: socket) }
        return (socket, bound.psm)
    }

    /// It may still be connecting.
    static func dial(_ remote: DeviceAddress, psm: UInt16, from adapter: DeviceAddress, on loop: EventLoop)
        throws(PlatformError) -> WatchedDescriptor
    {
        let socket = try open(at: adapter, on: loop)
        guard call(connect, socket, remote.kernelForm(psm: psm)) || errno == EINPROGRESS else {
            throw failure(to: "dial", closing: socket)
        }
        return socket
    }

    /// Nil leaves the reason in `errno`.
    static func accept(from listener: WatchedDescriptor, on loop: EventLoop) -> (
        socket: WatchedDescriptor, remote: DeviceAddress, psm: UInt16
    )? {
        var descriptor: Int32 = -1
        let remote = address {
            descriptor = accept4(listener.descriptor, $0, $1, flags)
            return descriptor >= 0
        }
        guard let socket = try? WatchedDescriptor(descriptor, toDo: "accept", on: loop) else { return nil }
        guard let remote else {
            socket.close()
            return nil
        }
        sizeBuffers(of: socket)
        return (socket, remote.address, remote.psm)
    }

    /// Known only once the channel is connected.
    static func largestWrite(on descriptor: Int32) -> Int {
        var mtu: UInt16 = 0
        var length = socklen_t(MemoryLayout<UInt16>.size)
        getsockopt(descriptor, level, sendMTUOption, &mtu, &length)
        return min(largestWrite, max(smallestMTU, Int(mtu)))
    }

    /// A dialler must be bound too: that is what makes the channel an LE one, on this adapter.
    private static func open(at adapter: DeviceAddress, on loop: EventLoop) throws(PlatformError) -> WatchedDescriptor {
        let socket = try WatchedDescriptor(
            Glibc.socket(family, Int32(SOCK_STREAM.rawValue) | flags, 0), toDo: "open a Bluetooth socket", on: loop)
        guard call(bind, socket, adapter.kernelForm(psm: 0)) else { throw failure(to: "bind", closing: socket) }
        sizeBuffers(of: socket)
        return socket
    }

    private static func sizeBuffers(of socket: WatchedDescriptor) {
        // Some kernels grant credit for packets that they then have no room for.
        for (option, size) in [(SO_SNDBUF, sendBuffer), (SO_RCVBUF, 4 << 20)] {
            var size = size
            setsockopt(socket.descriptor, SOL_SOCKET, option, &size, socklen_t(MemoryLayout<Int32>.size))
        }
    }

    private static func call(
        _ function: (Int32, UnsafePointer<sockaddr>?, socklen_t) -> Int32, _ socket: WatchedDescriptor, _ form: [UInt8]
    ) -> Bool {
        form.withUnsafeBytes {
            function(socket.descriptor, $0.baseAddress?.assumingMemoryBound(to: sockaddr.self), socklen_t($0.count))
                == 0
        }
    }

    private static func address(
        filledBy fill: (UnsafeMutablePointer<sockaddr>?, UnsafeMutablePointer<socklen_t>) -> Bool
    )
        -> (address: DeviceAddress, psm: UInt16)?
    {
        var form = [UInt8](repeating: 0, count: DeviceAddress.kernelFormSize)
        var length = socklen_t(form.count)
        let isFilled = form.withUnsafeMutableBytes {
            fill($0.baseAddress?.assumingMemoryBound(to: sockaddr.self), &length)
        }
        return isFilled ? DeviceAddress.parse(kernelForm: form) : nil
    }

    private static func failure(to action: String, closing socket: WatchedDescriptor) -> PlatformError {
        defer { socket.close() }
        return PlatformError("cannot \(action) over Bluetooth: \(describe(errno: errno))")
    }
}
