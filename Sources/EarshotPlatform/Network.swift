/// One node's sockets and alarm. Use it on the loop only.
package protocol Network: AnyObject {
    var interfaces: [NetworkInterface] { get }
    var streams: any SecureStreams { get }
    var discovery: any ServiceDiscovery { get }

    /// Replaces the earlier alarm.
    func setAlarm(at time: Duration?)
    /// One more, for a guest that shares this node's loop. Close it before the network.
    func makeAlarm(ring: @escaping () -> Void) throws(PlatformError) -> any NetworkAlarm
    /// Closes everything, and lets the loop end.
    func close()
}

/// A timer that rings on the loop.
package protocol NetworkAlarm: AnyObject {
    /// Replaces the earlier time.
    func set(to time: Duration?)
    func close()
}

/// Hears what happens on a ``Network``.
package protocol NetworkDelegate: AnyObject {
    func alarmRang()
    func systemWokeUp()
    func interfacesChanged()
    func stream(_ id: Int, did event: StreamEvent)
    func discovered(_ changes: [DiscoveryChange])
    func received(packet: [UInt8])
}

/// The IP network's streams, and the packets beside them.
package protocol SecureStreams: ByteStreams {
    /// Listens for streams and for packets, on one port number. Port 0 is any free one. Gives the port.
    func listen(port: UInt16) throws(PlatformError) -> UInt16
    func stopListening()
    /// Sends one unreliable packet from the listener's port, or drops it.
    func send(packet: [UInt8], host: String, port: UInt16)
}

/// Mutually authenticated, encrypted byte streams. The caller numbers those it dials from 1 up; accepted ones are
/// negative.
package protocol ByteStreams: AnyObject {
    /// Gives the fault if dialling cannot even begin.
    func dial(_ id: Int, _ target: DialTarget) -> StreamFault?
    /// When this turns false, a `drained` event follows.
    func hasRoom(_ id: Int) -> Bool
    func write(_ bytes: [UInt8], to id: Int)
    /// Ends our direction after what was written.
    func finish(_ id: Int)
    /// No event follows.
    func close(_ id: Int)
}

/// One end of a connection like those of ``ByteStreams``, from bytes to bytes. Use it on the loop only.
package protocol SecureSession: AnyObject {
    /// Gives `secured`, `received` and `closed` events. A dialler begins by taking no bytes.
    func receive(_ ciphertext: [UInt8], replies: inout [UInt8]) -> [StreamEvent]
    func encrypt(_ plaintext: [UInt8], into records: inout [UInt8]) -> StreamFault?
}

/// Where to dial, and for whom.
package struct DialTarget: Sendable {
    package let host: String
    package let port: UInt16
    /// The only key that may answer, if one is meant. Knowing it is also what gets an answer from a hidden listener.
    package let keyDigest: [UInt8]?
    /// The largest TCP segment to use, if the path may drop full ones.
    package let segmentSize: Int?

    package init(host: String, port: UInt16, keyDigest: [UInt8]?, segmentSize: Int?) {
        self.host = host
        self.port = port
        self.keyDigest = keyDigest
        self.segmentSize = segmentSize
    }
}

package enum StreamEvent: Sendable {
    case accepted(host: String, port: UInt16)
    case reached
    /// `exporter` is a secret that only the two ends of this stream share.
    case secured(keyDigest: [UInt8], exporter: [UInt8])
    case received([UInt8])
    case drained
    case closed(StreamFault?)
}

package enum StreamFault: Sendable {
    case refused
    case unreachable(String)
    case incompatible
    /// The listener showed this key, which is not the one meant. It has not been shown ours.
    case wrongKey([UInt8])
    case broken(String)
}
