import Earshot
import EarshotApp
@_spi(Pages) import EarshotGuests
import EarshotHTTP
import EarshotLocking

/// The app's guests: a `GuestServer` for a session of their own, which serves the guest's page and its chat.
final class Guests: Sendable {
    private struct Pages: GuestPages {
        let messenger: Messenger
        let chats = Lock<[ConversationID: GuestChat]>([:])

        /// The documented routes take a guest's token and nothing else.
        var isAddressEnough: Bool { true }

        func answer(_ request: HTTPRequest) throws -> HTTPResponse? {
            guard request.method == "GET", request.path.count == 1, let name = request.path.first, name != "index.html"
            else { return nil }
            return try PageFiles.response(for: name.isEmpty ? "guest.html" : name)
        }

        func describe(_ error: any Error) -> HTTPError { HTTPError(inApp: error) }

        func attendant(for visit: Visit) -> any Attendant {
            let chat = GuestChat(visit, messenger: messenger) { [chats] chat in
                chats.withLock { if $0[chat.conversation] === chat { $0[chat.conversation] = nil } }
            }
            chats.withLock { $0[chat.conversation] = chat }
            return chat
        }
    }

    let server: GuestServer
    private let pages: Pages

    /// - Parameters:
    ///   - messenger: Has their conversations.
    ///   - port: Nil is that of the last run.
    init(messenger: Messenger, port: UInt16?) async throws {
        var options = GuestServer.Options()
        options.port = port
        pages = Pages(messenger: messenger)
        server = try await GuestServer(for: messenger.guests.openSession(), serving: pages, options: options)
        for guest in server.rememberedGuests { await messenger.guests.remember(guest.id, named: guest.name) }
    }

    @MainActor func show(_ update: Update) {
        for chat in pages.chats.withLock({ Array($0.values) }) { chat.show(update) }
    }

    /// Holds the owner's upload for a guest to fetch.
    func offer(_ upload: Upload, to conversation: ConversationID) async throws {
        guard let chat = pages.chats.withLock({ $0[conversation] }) else {
            throw AppError("notMember", "That guest has gone.")
        }
        try await chat.offer(upload)
    }

    /// Ends its visit if it is here, and forgets it.
    func remove(_ conversation: ConversationID) async throws {
        guard let id = await pages.messenger.guests.id(of: conversation) else { return }
        try await server.forget(id)
        await pages.messenger.guests.noteRemoval(of: conversation)
    }
}
