internal import CEarshotSystemd
import EarshotPOSIX
import Glibc

/// A connection to a bus that an event loop drives. Nothing here blocks. Use it on that loop only.
///
/// Its closures are called from the loop, never from within one of its methods. It lives until `close()`.
package final class Bus {
    package enum Kind: Sendable {
        /// The machine's, which other users share.
        case system
        /// The user's own, which has the desktop.
        case session
    }

    package typealias Completion = (Result<BusMessage, BusError>) -> Void

    private static let messagesInOneTurn = 64

    private let handle: OpaquePointer
    private let loop: EventLoop
    private let kind: Kind
    private var socket: WatchedDescriptor?
    private var alarm: Alarm?
    private var isClosed = false
    /// Calls that could not even be sent.
    private var failures: [() -> Void] = []
    package var onSignal: ((BusMessage) -> Void)?
    /// Gets a call without its arguments. Gives the reply's, or nil for a method that does not exist.
    package var onCall: ((BusMessage) -> [BusValue]?)?
    /// It is closed by then, and every call has had its completion.
    package var onLoss: (() -> Void)?

    package init(_ kind: Kind = .system, on loop: EventLoop) throws(BusError) {
        var opened: OpaquePointer?
        try check(kind == .system ? sd_bus_open_system(&opened) : sd_bus_open_user(&opened))
        guard let opened else { throw .disconnected }
        handle = opened
        (self.loop, self.kind) = (loop, kind)
        do {
            // A copy, since both sd-bus and the watcher close what they hold.
            let copy = fcntl(sd_bus_get_fd(handle), F_DUPFD_CLOEXEC, 3)
            socket = try WatchedDescriptor(copy, toDo: "watch the bus", on: loop)
            alarm = try Alarm(on: loop) { self.process() }
        } catch {
            close()
            throw BusError(name: "System.Error", message: error.description)
        }
        socket?.onReady = { _, _ in self.process() }
        listen()
        wait()
    }

    deinit { sd_bus_unref(handle) }

    /// It never starts a service of the system: one that is not running is missing.
    package func call(
        _ call: BusCall, timeout: Duration = .seconds(25), then completion: @escaping Completion = { _ in }
    ) {
        var message: OpaquePointer?
        defer { sd_bus_message_unref(message) }
        do throws(BusError) {
            try check(
                sd_bus_message_new_method_call(handle, &message, call.service, call.path, call.interface, call.member))
            guard let message else { throw .disconnected }
            try check(sd_bus_message_set_auto_start(message, kind == .session ? 1 : 0))
            for argument in call.arguments { try BusCoder(message: message).append(argument) }
            let callback = Callback { reply in
                completion(reply.error.map(Result.failure) ?? .success(reply.read()))
                return false
            }
            try callback.attach { sd_bus_call_async(handle, $0, message, $1, $2, UInt64(timeout / .microseconds(1))) }
        } catch {
            failures.append { completion(.failure(error)) }
        }
        wait()
    }

    /// Asks for the signals that fit a match rule. The bus vouches for the sender of each.
    package func subscribe(to rule: String) {
        call(.toBus("AddMatch", .string("type='signal',\(rule)")))
    }

    /// No closure is called afterwards. The services undo whatever they had tied to this connection.
    package func close() {
        guard !isClosed else { return }
        isClosed = true
        (onSignal, onCall, onLoss, failures) = (nil, nil, nil, [])
        socket.take()?.close()
        alarm.take()?.close()
        sd_bus_close(handle)
    }

    private func listen() {
        let callback = Callback { [unowned self] incoming in
            // Anyone can address a message of many megabytes to us, so of other users only the broadcasts that we asked for are decoded.
            let isWanted = kind == .session || sd_bus_message_get_destination(incoming.message) == nil
            if isWanted, sd_bus_message_is_signal(incoming.message, nil, nil) > 0 { onSignal?(incoming.read()) }
            guard sd_bus_message_is_method_call(incoming.message, nil, nil) > 0, let values = onCall?(incoming.header)
            else { return false }
            return (try? reply(to: incoming.message, with: values)) != nil
        }
        try? callback.attach { sd_bus_add_filter(handle, $0, $1, $2) }
    }

    private func reply(to call: OpaquePointer, with values: [BusValue]) throws(BusError) {
        var reply: OpaquePointer?
        defer { sd_bus_message_unref(reply) }
        try check(sd_bus_message_new_method_return(call, &reply))
        guard let reply else { return }
        for value in values { try BusCoder(message: reply).append(value) }
        try check(sd_bus_send(handle, reply, nil))
    }

    private func process() {
        // A closure may close the bus, and so drop the last other reference.
        defer { withExtendedLifetime(self) {} }
        while !isClosed, !failures.isEmpty { failures.removeFirst()() }
        for _ in 0..<Self.messagesInOneTurn where !isClosed {
            let status = sd_bus_process(handle, nil)
            if status == 0 { return wait() }
            if status < 0, !isClosed {
                let lost = onLoss
                close()
                lost?()
            }
        }
        wait(hasMore: true)
    }

    private func wait(hasMore: Bool = false) {
        guard !isClosed else { return }
        let events = sd_bus_get_events(handle)
        socket?.watch(writing: events > 0 && events & POLLOUT != 0)
        var deadline = UInt64.max
        if hasMore || !failures.isEmpty || events < 0 || sd_bus_get_timeout(handle, &deadline) < 0 { deadline = 0 }
        // sd-bus counts on the clock that stands still during system sleep, and the alarm does not.
        var time = timespec()
        clock_gettime(CLOCK_MONOTONIC, &time)
        let left = Duration.microseconds(deadline) - .seconds(time.tv_sec) - .nanoseconds(time.tv_nsec)
        alarm?.set(to: deadline == .max ? nil : loop.now + max(.zero, left))
    }
}

extension BusCall {
    package static let busName = "org.freedesktop.DBus"
    package static let properties = "org.freedesktop.DBus.Properties"

    package static func toBus(_ member: String, _ arguments: BusValue...) -> BusCall {
        BusCall(
            service: busName, path: "/org/freedesktop/DBus", interface: busName, member: member, arguments: arguments)
    }
}

/// A closure that sd-bus owns, and releases when it can no longer call it.
private final class Callback {
    typealias Install = (
        _ slot: UnsafeMutablePointer<OpaquePointer?>, sd_bus_message_handler_t, _ context: UnsafeMutableRawPointer
    ) -> Int32

    /// Says whether it has answered the message.
    private let run: (BusCoder) -> Bool

    init(_ run: @escaping (BusCoder) -> Bool) { self.run = run }

    func attach(_ install: Install) throws(BusError) {
        var slot: OpaquePointer?
        let handler: sd_bus_message_handler_t = { message, context, _ in
            guard let message, let context else { return 0 }
            return Unmanaged<Callback>.fromOpaque(context).takeUnretainedValue().run(BusCoder(message: message)) ? 1 : 0
        }
        try check(install(&slot, handler, Unmanaged.passUnretained(self).toOpaque()))
        _ = Unmanaged.passRetained(self)
        sd_bus_slot_set_destroy_callback(slot) { context in
            if let context { Unmanaged<Callback>.fromOpaque(context).release() }
        }
        sd_bus_slot_set_floating(slot, 1)
        sd_bus_slot_unref(slot)
    }
}
