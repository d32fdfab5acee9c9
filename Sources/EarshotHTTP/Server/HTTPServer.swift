internal import CEarshotMicroHTTPD
import Dispatch
import Earshot
import EarshotLibC
import EarshotLocking

/// Serves one site with libmicrohttpd. Each connection has a thread, which waits there for the site's answers.
///
/// Unchecked because `daemon` is set as it starts, and read only by `stop()`.
public final class HTTPServer: @unchecked Sendable {
    public let port: UInt16
    let site: any Site
    let headerWatch: HeaderWatch
    private var daemon: OpaquePointer?
    /// Nil once it is stopping.
    private let streams = Lock<[EventStream]?>([])

    /// - Parameters:
    ///   - site: Gets every request.
    ///   - socket: A listening one, which the server takes over.
    ///   - certificate: Nil is plain HTTP.
    ///   - connections: How many it holds in all, and from one address.
    ///   - headerTime: How long a connection may take over the headers of its next request.
    public init(
        _ site: any Site, on socket: Int32, certificate: Certificate?,
        connections: (all: Int, fromOneAddress: Int) = (128, 128), headerTime: DispatchTimeInterval? = nil
    ) throws {
        headerWatch = HeaderWatch(patience: headerTime ?? .seconds(Int(HTTPLimits.idleSeconds)))
        self.site = site
        port = SocketEnd.port(of: socket)
        let options = earshot_http_options(
            socket: socket, connections: UInt32(clamping: connections.all),
            connections_for_one_host: UInt32(clamping: connections.fromOneAddress),
            idle_seconds: HTTPLimits.idleSeconds, memory_for_one_connection: HTTPLimits.memoryForOneConnection,
            key: certificate.flatMap { strdup($0.keyPEM) }, certificate: certificate.flatMap { strdup($0.pem) })
        defer { for text in [options.key, options.certificate] { free(UnsafeMutablePointer(mutating: text)) } }
        // The daemon's threads use it until `stop()`, even if everyone else has let go.
        let held = Unmanaged.passRetained(self)
        daemon = earshot_http_start(options, handleRequest, endRequest, noteConnection, held.toOpaque())
        guard daemon != nil else {
            held.release()
            throw EarshotError(.system, "libmicrohttpd cannot start\(certificate == nil ? "" : " with HTTPS").")
        }
    }

    /// Returns when every connection has ended.
    public func stop() async {
        guard let open = streams.withLock({ $0.take() }) else { return }
        for stream in open { stream.end() }
        await withCheckedContinuation { continuation in
            DispatchQueue.global().async {
                MHD_stop_daemon(self.daemon)
                Unmanaged.passUnretained(self).release()
                continuation.resume()
            }
        }
    }

    /// A thread that waits for news must be woken to stop.
    func follow(_ stream: EventStream) {
        if streams.withLock({ $0?.append(stream) }) == nil { stream.end() }
    }

    func forget(_ stream: EventStream) { streams.withLock { $0?.removeAll { $0 === stream } } }
}

/// Called once with the headers, once for each piece of the body, and once at its end.
private func handleRequest(
    server: UnsafeMutableRawPointer?, connection: OpaquePointer?, url: UnsafePointer<CChar>?,
    method: UnsafePointer<CChar>?, version: UnsafePointer<CChar>?, piece: UnsafePointer<CChar>?,
    pieceSize: UnsafeMutablePointer<Int>?, slot: UnsafeMutablePointer<UnsafeMutableRawPointer?>?
) -> MHD_Result {
    guard let server, let connection, let url, let method, let pieceSize, let slot else { return MHD_Result.NO }
    let goesOn: Bool
    if let exchange = slot.pointee.map({ Unmanaged<Exchange>.fromOpaque($0).takeUnretainedValue() }) {
        let bytes = UnsafeRawBufferPointer(start: piece, count: pieceSize.pointee)
        pieceSize.pointee = 0
        goesOn = bytes.isEmpty ? exchange.finish() : exchange.take(bytes)
    } else {
        let server = owner(server)
        server.headerWatch.headersArrived(on: earshot_http_socket(connection))
        let exchange = Exchange(on: connection, of: server)
        slot.pointee = Unmanaged.passRetained(exchange).toOpaque()
        goesOn = exchange.begin(method: String(cString: method), url: String(cString: url))
    }
    return goesOn ? MHD_Result.YES : MHD_Result.NO
}

private func endRequest(
    server: UnsafeMutableRawPointer?, connection: OpaquePointer?, slot: UnsafeMutablePointer<UnsafeMutableRawPointer?>?,
    _: MHD_RequestTerminationCode
) {
    if let server, let connection { owner(server).headerWatch.expectHeaders(on: earshot_http_socket(connection)) }
    guard let exchange = slot?.pointee.take() else { return }
    Unmanaged<Exchange>.fromOpaque(exchange).takeRetainedValue().end()
}

private func noteConnection(
    server: UnsafeMutableRawPointer?, connection: OpaquePointer?, slot: UnsafeMutablePointer<UnsafeMutableRawPointer?>?,
    event: MHD_ConnectionNotificationCode
) {
    guard let server, let connection else { return }
    let (site, watch, socket) = (owner(server).site, owner(server).headerWatch, earshot_http_socket(connection))
    guard event == .CONNECTION_NOTIFY_STARTED else { return watch.closing(socket) }
    watch.opened(socket)
    if site.asksForCertificate { earshot_http_ask_for_certificate(connection) }
    guard !site.admits(SocketEnd(of: socket, isLocal: false), at: SocketEnd(of: socket, isLocal: true)) else { return }
    shutdown(socket, Int32(SHUT_RDWR))
}

private func owner(_ pointer: UnsafeMutableRawPointer) -> HTTPServer {
    Unmanaged.fromOpaque(pointer).takeUnretainedValue()
}
