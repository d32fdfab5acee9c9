import EarshotLibC
import EarshotPlatform

/// One standing request to the system's responder, from its start until `close()`.
final class Operation {
    enum Request {
        case register(Advertisement, label: String)
        case browse(service: String)
        case resolve(ServiceInstance)
        case addresses(host: [UInt8], isIPv6: Bool)
    }

    struct Reply {
        var hasFailed: Bool
        var isAdded = true
        var interface: UInt32 = 0
        /// An instance's label, or its host.
        var name: [UInt8] = []
        var port: UInt16 = 0
        /// A TXT record, or an address.
        var data: [UInt8] = []
    }

    private static let (internet, ipv4, ipv6, pointer): (UInt16, UInt16, UInt16, UInt16) = (1, 1, 28, 12)

    private let library: DNSSD
    private var handle: DNSSD.Handle?
    private var socket: WatchedDescriptor?
    /// Passed on once the library's call has returned, since the receiver may close this.
    private var replies: [Reply] = []

    /// Nil if the responder does not take it.
    init?(
        _ request: Request, interface: UInt32, with library: DNSSD, on loop: EventLoop,
        deliver: @escaping (Reply) -> Void
    ) {
        self.library = library
        guard start(request, on: interface) == 0, let handle else { return nil }
        // The library closes its own descriptor, and expects it to block.
        let copy = fcntl(library.descriptor(handle), F_DUPFD_CLOEXEC, 0)
        guard let socket = try? WatchedDescriptor(copy, toDo: "hear the responder", on: loop) else {
            close()
            return nil
        }
        _ = fcntl(copy, F_SETFL, 0)
        self.socket = socket
        socket.onReady = { [self] _, _ in
            if library.process(handle) != 0 { replies.append(Reply(hasFailed: true)) }
            for reply in exchange(&replies, with: []) where self.handle != nil { deliver(reply) }
        }
        socket.watch()
    }

    func close() {
        socket.take()?.close()
        if let handle = handle.take() { library.release(handle) }
    }

    /// Says whether a registration has taken the new TXT record.
    func update(text: [[UInt8]]) -> Bool {
        let record = Self.record(text)
        return handle.map { library.update($0, nil, 0, UInt16(clamping: record.count), record, 0) } == 0
    }

    /// Has the responder ask for an instance again, and drop it if nobody answers.
    static func doubt(_ instance: ServiceInstance, interface: UInt32, with library: DNSSD) {
        let name = record([instance.label] + ["_\(instance.service)", "_tcp", "local", ""].map { Array($0.utf8) })
        _ = library.reconfirm?(
            0, interface, "\(type(instance.service)).local.", pointer, internet, UInt16(name.count), name)
    }

    private func start(_ request: Request, on interface: UInt32) -> Int32 {
        let context = Unmanaged.passUnretained(self).toOpaque()
        var started: DNSSD.Handle?
        defer { handle = started }
        switch request {
        case .register(let advertisement, let label):
            let record = Self.record(advertisement.text)
            return library.register(
                &started, 0, interface, label, Self.type(advertisement.service), "local.", nil,
                advertisement.port.bigEndian,
                UInt16(clamping: record.count), record,
                { _, _, error, _, _, _, context in note(Reply(hasFailed: error != 0), in: context) }, context)
        case .browse(let service):
            return library.browse(
                &started, 0, interface, Self.type(service), "local.",
                { _, flags, interface, error, label, _, _, context in
                    guard error == 0 else { return note(Reply(hasFailed: true), in: context) }
                    let isAdded = flags & DNSSD.addedFlag != 0
                    note(
                        Reply(hasFailed: false, isAdded: isAdded, interface: interface, name: copy(label)), in: context)
                }, context)
        case .resolve(let instance):
            return library.resolve(
                &started, 0, interface, terminated(instance.label), Self.type(instance.service), "local.",
                { _, _, _, error, _, host, port, count, text, context in
                    guard error == 0 else { return note(Reply(hasFailed: true), in: context) }
                    note(
                        Reply(hasFailed: false, name: copy(host), port: port.bigEndian, data: copy(text, count)),
                        in: context)
                }, context)
        case .addresses(let host, let isIPv6):
            return library.query(
                &started, 0, interface, terminated(host), isIPv6 ? Self.ipv6 : Self.ipv4, Self.internet,
                { _, flags, _, error, _, _, _, count, address, _, context in
                    guard error == 0 else { return note(Reply(hasFailed: true), in: context) }
                    note(
                        Reply(hasFailed: false, isAdded: flags & DNSSD.addedFlag != 0, data: copy(address, count)),
                        in: context)
                }, context)
        }
    }

    fileprivate func add(_ reply: Reply) { replies.append(reply) }

    private static func type(_ service: String) -> String { "_\(service)._tcp" }

    /// Each string after its length.
    private static func record(_ strings: [[UInt8]]) -> [UInt8] { strings.flatMap { [UInt8(clamping: $0.count)] + $0 } }
}

private func note(_ reply: Operation.Reply, in context: DNSSD.Context) {
    if let context { Unmanaged<Operation>.fromOpaque(context).takeUnretainedValue().add(reply) }
}

private func copy(_ text: DNSSD.Text) -> [UInt8] {
    text.map { Array(UnsafeRawBufferPointer(start: $0, count: strlen($0))) } ?? []
}

private func copy(_ start: UnsafeRawPointer?, _ count: UInt16) -> [UInt8] {
    Array(UnsafeRawBufferPointer(start: start, count: start == nil ? 0 : Int(count)))
}

private func terminated(_ name: [UInt8]) -> [CChar] { name.map { CChar(truncatingIfNeeded: $0) } + [0] }
