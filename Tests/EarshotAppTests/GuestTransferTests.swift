import Testing

@testable import EarshotApp

@Suite(.timeLimit(.minutes(10)))
struct GuestTransferTests {
    private let transfer = Transfer(fileCount: 1, itemCount: 1, total: 1, items: [.init(name: "photo")])

    @Test func anUploadThatIsBeingStoredEndsAsItReallyDid() async throws {
        try await withMessenger { messenger in
            let guest = await messenger.seatGuest()
            let entry = try await messenger.beginUpload(transfer, fromGuest: guest) {}
            #expect(await messenger.commitUpload(entry))
            #expect(await !messenger.cancel(entry))
            await messenger.guestLeft(guest, story: "left")
            await messenger.endUpload(entry, with: .success(transfer))
            #expect(try await messenger.entry(entry)?.status == .delivered)
        }
    }

    @Test(arguments: [Entry.Status.cancelled, .failed])
    func anUploadThatWasStoppedMayNotBeStored(status: Entry.Status) async throws {
        try await withMessenger { messenger in
            let guest = await messenger.seatGuest()
            let entry = try await messenger.beginUpload(transfer, fromGuest: guest) {}
            if status == .cancelled {
                await messenger.cancel(entry)
            } else {
                await messenger.guestLeft(guest, story: "left")
            }
            #expect(await !messenger.commitUpload(entry))
            #expect(try await messenger.entry(entry)?.status == status)
        }
    }

    @Test func aDownloadThatEndsByACancelIsNotDelivered() async throws {
        try await withMessenger { messenger in
            let guest = await messenger.seatGuest()
            try await messenger.offer(transfer, toGuest: guest) {}
            let entry = try #require(try await messenger.entries(in: guest).entries.last).id
            await messenger.cancelAsItsDownloadEnds(entry)
            #expect(try await messenger.entry(entry)?.status != .delivered)
        }
    }
}

extension Messenger {
    fileprivate func seatGuest() -> ConversationID {
        guestJoined(node.peer)
        return ConversationID(guest: node.peer.id)
    }

    /// In one turn of the actor, so that the cancel cannot finish first.
    fileprivate func cancelAsItsDownloadEnds(_ entry: Entry.ID) {
        cancel(entry)
        guestFetched(item: 0, of: entry)
    }
}
