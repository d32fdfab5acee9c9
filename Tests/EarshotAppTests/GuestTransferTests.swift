import Testing

@testable import EarshotApp

@Suite(.timeLimit(.minutes(10)))
struct GuestTransferTests {
    private let transfer = Transfer(fileCount: 1, itemCount: 1, total: 1, items: [.init(name: "photo")])

    @Test func anUploadThatIsBeingStoredEndsAsItReallyDid() async throws {
        try await withGuest { messenger, guest in
            let entry = try messenger.guests.beginUpload(transfer, from: guest) {}
            #expect(messenger.guests.commitUpload(entry))
            #expect(!messenger.timeline.cancel(entry))
            messenger.guests.left(guest, story: "left")
            messenger.guests.endUpload(entry, with: .success(transfer))
            #expect(try messenger.timeline.entry(entry)?.status == .delivered)
        }
    }

    @Test(arguments: [Entry.Status.cancelled, .failed])
    func anUploadThatWasStoppedMayNotBeStored(status: Entry.Status) async throws {
        try await withGuest { messenger, guest in
            let entry = try messenger.guests.beginUpload(transfer, from: guest) {}
            if status == .cancelled {
                messenger.timeline.cancel(entry)
            } else {
                messenger.guests.left(guest, story: "left")
            }
            #expect(!messenger.guests.commitUpload(entry))
            #expect(try messenger.timeline.entry(entry)?.status == status)
        }
    }

    @Test func aDownloadThatEndsByACancelIsNotDelivered() async throws {
        try await withGuest { messenger, guest in
            let entry = try messenger.guests.offer(transfer, to: guest) {}
            messenger.timeline.cancel(entry)
            messenger.guests.fetched(item: 0, of: entry)
            #expect(try messenger.timeline.entry(entry)?.status == .cancelled)
        }
    }
}

@MainActor private func withGuest(_ body: @escaping @MainActor @Sendable (Messenger, ConversationID) throws -> Void)
    async throws
{
    try await simulating { simulation in
        let app = try await App("kitchen", in: simulation)
        app.messenger.guests.joined(app.messenger.node.peer)
        try body(app.messenger, ConversationID(guest: app.id))
    }
}
