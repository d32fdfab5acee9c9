import EarshotLibC
import EarshotPlatform
import EarshotSystem

/// Shared by a loop's streams, so that an idle one holds no buffer.
final class ScratchBuffers {
    let incoming = UnsafeMutableRawBufferPointer.allocate(byteCount: 256 << 10, alignment: 16)
    var outgoing: [UInt8] = []

    deinit { incoming.deallocate() }
}

/// One TCP connection with TLS on it. Many records go out in one system call, and come in with one.
final class TLSStream {
    private enum Stage {
        case connecting
        case handshaking
        case open
        case finishing
    }

    /// Keeps the kernel's queue short, so that a heartbeat does not wait behind megabytes.
    private static let unsentInKernel: Int32 = 256 << 10
    /// Writers wait for room, so only a peer that provokes TLS replies and never reads them gets this far.
    private static let largestBacklog = 4 << 20

    private let socket: WatchedDescriptor
    private let tls: TLSSession
    private let scratch: ScratchBuffers
    private let report: (StreamEvent) -> Void
    /// For a socket that is not TCP: it fails larger writes, and cannot be half closed.
    private let largestWrite: (() -> Int)?
    private var stage: Stage
    private var backlog: ArraySlice<UInt8> = []
    /// Reported from the loop, not from inside the write that met it.
    private var writeFault: StreamFault?

    init(
        socket: WatchedDescriptor, tls: TLSSession, isDialler: Bool, scratch: ScratchBuffers,
        largestWrite: (() -> Int)? = nil, report: @escaping (StreamEvent) -> Void
    ) {
        self.socket = socket
        self.tls = tls
        self.scratch = scratch
        self.largestWrite = largestWrite
        self.report = report
        stage = isDialler ? .connecting : .handshaking
        if largestWrite == nil {
            setOption(socket.descriptor, IPPROTO_TCP, TCP_NODELAY, Int32(1))
            setOption(socket.descriptor, IPPROTO_TCP, unsentLowWaterOption, Self.unsentInKernel)
        }
        socket.onReady = { [self] in ready(isReadable: $0, isWritable: $1) }
        socket.watch(reading: !isDialler, writing: isDialler)
    }

    var hasRoom: Bool { stage == .open && backlog.isEmpty && writeFault == nil }
    var localAddress: IPAddress? { SocketAddress.local(of: socket.descriptor)?.address }

    func write(_ bytes: [UInt8]) {
        if let fault = tls.encrypt(bytes, into: &scratch.outgoing) { writeFault = fault }
        transmit()
    }

    func finish() {
        guard stage == .open else { return }
        stage = .finishing
        tls.sayGoodbye(into: &scratch.outgoing)
        transmit()
    }

    func close() { socket.close() }

    func end(_ fault: StreamFault?) {
        guard !socket.isClosed else { return }
        close()
        report(.closed(fault))
    }

    private func ready(isReadable: Bool, isWritable: Bool) {
        guard stage != .connecting else { return connected() }
        // What the peer said last, such as a goodbye, matters more than a write that failed after it.
        if isReadable || writeFault != nil, receive() { return }
        if let writeFault { return end(writeFault) }
        guard isWritable, !backlog.isEmpty, !socket.isClosed else { return }
        transmit()
        if hasRoom { report(.drained) }
    }

    private func connected() {
        var code: Int32 = 0
        var length = socklen_t(MemoryLayout<Int32>.size)
        getsockopt(socket.descriptor, SOL_SOCKET, SO_ERROR, &code, &length)
        guard code == 0 else { return end(StreamFault(dialError: code)) }
        stage = .handshaking
        process(UnsafeRawBufferPointer(start: nil, count: 0))
        if !socket.isClosed { report(.reached) }
    }

    /// Says whether a failed write must wait, since there may be more to read.
    private func receive() -> Bool {
        let count = recv(socket.descriptor, scratch.incoming.baseAddress, scratch.incoming.count, 0)
        if count > 0 {
            process(UnsafeRawBufferPointer(rebasing: scratch.incoming[..<count]))
            return writeFault != nil
        }
        if count == 0 {
            end(nil)
        } else if errno != EAGAIN, errno != EINTR {
            end(.broken(describe(errno: errno)))
        }
        return false
    }

    private func process(_ ciphertext: UnsafeRawBufferPointer) {
        let progress = tls.decrypt(ciphertext, replies: &scratch.outgoing)
        let wasBlocked = !backlog.isEmpty
        transmit()
        if let proof = progress.proof {
            stage = .open
            report(.secured(keyDigest: proof.keyDigest, exporter: proof.exporter))
        }
        if !progress.plaintext.isEmpty, !socket.isClosed { report(.received(progress.plaintext)) }
        if progress.hasEnded { return end(progress.fault) }
        if backlog.count > Self.largestBacklog { return end(.broken("the peer does not read")) }
        if wasBlocked, hasRoom, !socket.isClosed { report(.drained) }
    }

    /// Sends the backlog and then the fresh records, and keeps what the kernel does not take.
    private func transmit() {
        if backlog.isEmpty {
            let sent = scratch.outgoing.withUnsafeBytes(send)
            if sent < scratch.outgoing.count { backlog = Array(scratch.outgoing[sent...])[...] }
        } else {
            if !scratch.outgoing.isEmpty { backlog = (Array(backlog) + scratch.outgoing)[...] }
            backlog.removeFirst(backlog.withUnsafeBytes(send))
            if backlog.isEmpty { backlog = [] }
        }
        scratch.outgoing.removeAll(keepingCapacity: true)
        if stage == .finishing, backlog.isEmpty, largestWrite == nil { shutdown(socket.descriptor, Int32(SHUT_WR)) }
        socket.watch(writing: !backlog.isEmpty || writeFault != nil)
    }

    private func send(_ bytes: UnsafeRawBufferPointer) -> Int {
        guard let size = largestWrite?() else { return sendOnce(bytes) }
        var total = 0
        while case let sent = sendOnce(.init(rebasing: bytes[total...].prefix(size))), sent > 0 { total += sent }
        return total
    }

    private func sendOnce(_ bytes: UnsafeRawBufferPointer) -> Int {
        guard !bytes.isEmpty else { return 0 }
        let sent = EarshotLibC.send(socket.descriptor, bytes.baseAddress, bytes.count, Int32(MSG_NOSIGNAL))
        if sent < 0, errno != EAGAIN, errno != EINTR { writeFault = .broken(describe(errno: errno)) }
        return max(0, sent)
    }
}

extension StreamFault {
    init(dialError code: Int32) { self = code == ECONNREFUSED ? .refused : .unreachable(describe(errno: code)) }
}
