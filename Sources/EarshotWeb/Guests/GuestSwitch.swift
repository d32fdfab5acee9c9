import EarshotApp
@_spi(Pages) import EarshotGuests
import EarshotLocking

/// Opens and closes the guests' listener while the app runs.
@MainActor
final class GuestSwitch {
    private var showLink: ((GuestLink?) -> Void)?
    private let messenger: Messenger
    private let port: UInt16?
    private nonisolated let open = Lock<Guests?>(nil)
    private var following: Task<Void, Never>?
    private let switching = Turns()

    /// - Parameters:
    ///   - messenger: Has their conversations.
    ///   - port: Nil is that of the last run.
    init(messenger: Messenger, port: UInt16?) { (self.messenger, self.port) = (messenger, port) }

    nonisolated var guests: Guests? { open.withLock(\.self) }

    /// `show` gets the guests' link whenever they are let in, and each new one. Nil while this device has no address, or lets none in.
    func follow(_ show: @escaping (GuestLink?) -> Void) {
        showLink = show
        guard let links = guests?.server.linkChanges else { return }
        following = Task { for await link in links where !Task.isCancelled { show(link) } }
    }

    /// Cancelling does not stop the change.
    func set(_ isOn: Bool) async throws {
        try await switching.take { [self] in if isOn { try await start() } else { await stop() } }
    }

    private func start() async throws {
        guard guests == nil else { return }
        do {
            let started = try await Guests(messenger: messenger, port: port)
            open.withLock { $0 = started }
            if let showLink { follow(showLink) }
        } catch {
            await messenger.guests.stop()
            throw error
        }
    }

    private func stop() async {
        guard let guests else { return }
        following.take()?.cancel()
        await guests.server.stop()
        open.withLock { $0 = nil }
        await messenger.guests.stop()
        showLink?(nil)
    }
}
