import Earshot

/// Takes and checks whatever members send.
struct Receiver {
    private let session: Session
    private let tally: Tally
    private let folder: String
    private let streams: Incoming<ByteStream>
    private let offers: Incoming<FileOffer>

    init(session: Session, tally: Tally, folder: String) {
        (self.session, self.tally, self.folder) = (session, tally, folder)
        (streams, offers) = (session.incomingStreams(), session.fileOffers())
    }

    func run() async throws {
        session.handle(Doubling.self) { request, _ in request.number * 2 }
        try await withThrowingDiscardingTaskGroup { group in
            group.addTask { await serve(streams) { try await echo($0) } }
            group.addTask { await serve(offers) { _ = try await $0.acceptUpdate(into: folder) } }
            group.addTask {
                for await datagram in session.datagrams {
                    _ = Pattern.number(of: datagram.bytes)
                    await tally.count("datagrams")
                }
            }
            try await readEvents()
        }
    }

    private func readEvents() async throws {
        for try await event in session.events {
            switch event {
            case .message(let message):
                await tally.received(Pattern.number(of: message.bytes), from: message.sender)
                if session.paths.current[message.sender] == .relay { await tally.count("messages through a relay") }
            case .joined(let peer): report("joined", ["peer": peer.name])
            case .left(let peer, let departure):
                await tally.left(peer, departure)
                report("left", ["peer": peer.name])
            case .resumed: await tally.count("resumptions")
            default: break
            }
        }
    }

    /// The sender is the one who must hear of a failure.
    private func serve<Item>(_ items: Incoming<Item>, with work: @escaping @Sendable (Item) async throws -> Void) async
    {
        await withDiscardingTaskGroup { group in
            for await item in items { group.addTask { try? await work(item) } }
        }
    }

    private func echo(_ stream: ByteStream) async throws {
        for try await bytes in stream { try await stream.write(bytes) }
        try await stream.finishAndWaitUntilRead()
    }
}
