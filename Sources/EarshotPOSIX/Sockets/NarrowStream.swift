import EarshotPlatform

/// A node's TLS on a slow socket that takes only small writes, such as a Bluetooth channel.
package final class NarrowStream {
    /// Makes the streams of one loop.
    package struct Factory {
        fileprivate let context: TLSContext
        fileprivate let scratch = ScratchBuffers()

        package init(_ platform: POSIXPlatform) { context = platform.context }
    }

    /// A record shows that the peer lives only once it is whole, so each must cross well within the silence limit.
    private static let largestRecord = 2 << 10

    private let stream: TLSStream
    private var unwritten: ArraySlice<UInt8> = []
    private var isFinishing = false

    /// Takes over the socket, which may still be connecting if it has a `target`. One that was accepted has none.
    package init(
        socket: WatchedDescriptor, target: DialTarget?, from factory: Factory, largestWrite: @escaping () -> Int,
        report: @escaping (StreamEvent) -> Void
    ) throws(PlatformError) {
        let tls: TLSSession
        do { tls = try TLSSession(context: factory.context, role: .init(target)) } catch {
            socket.close()
            throw error
        }
        weak var owner: NarrowStream?
        stream = TLSStream(
            socket: socket, tls: tls, isDialler: target != nil, scratch: factory.scratch, largestWrite: largestWrite
        ) { event in
            guard case .drained = event else { return report(event) }
            owner?.feed()
            if owner?.hasRoom == true { report(event) }
        }
        owner = self
    }

    package var hasRoom: Bool { unwritten.isEmpty && stream.hasRoom }

    package func write(_ bytes: [UInt8]) {
        unwritten = (Array(unwritten) + bytes)[...]
        feed()
    }

    package func finish() {
        isFinishing = true
        feed()
    }

    package func close() { stream.close() }

    private func feed() {
        while stream.hasRoom, !unwritten.isEmpty {
            stream.write(Array(unwritten.prefix(Self.largestRecord)))
            unwritten = unwritten.dropFirst(Self.largestRecord)
        }
        guard unwritten.isEmpty else { return }
        unwritten = []
        if isFinishing { stream.finish() }
    }
}
