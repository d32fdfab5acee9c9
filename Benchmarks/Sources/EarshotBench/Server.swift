import Earshot

/// The end that echoes, or takes everything and then sends a receipt.
struct Server {
    let job: Job
    let session: Session

    func run() async throws {
        let (streams, offers) = (session.incomingStreams(), session.fileOffers())
        if job.work == .relayedStream { try await session.invite(job.address) }
        report("ready")
        var inbox = Inbox(session)
        switch job.work {
        case .roundTrip: try await echo(&inbox)
        case .messages:
            try await take(&inbox) { message, number in
                if let number { message.bytes == payload(number) } else { message.bytes.count == messageSize }
            }
        case .typed:
            try await take(&inbox) { message, number in
                let position = try message.decode(as: Position.self)
                return if let number { position == Position(number: number) } else { position != nil }
            }
        case .binary: try await takeBlobs(&inbox)
        case .frames: try await GroupWork(session, count: job.count).publishFrames()
        case .clock: await GroupWork(session, count: job.count).tellTime()
        case .stream, .relayedStream:
            for await stream in streams {
                try await take(stream)
                verify(try await inbox.next() == nil)
                break
            }
        case .loadedPing:
            async let _ = accept(offers)
            try await echo(&inbox)
        }
    }

    private func echo(_ inbox: inout Inbox) async throws {
        while let message = try await inbox.next() { try await session.send(message.bytes, to: message.sender) }
    }

    /// `isRight` is given the message's number in the pass that is checked.
    private func take(_ inbox: inout Inbox, isRight: (ReceivedMessage, Int?) throws -> Bool) async throws {
        for pass in job.passes {
            for number in 0..<pass.count {
                guard let message = try await inbox.next() else { fail("The caller left early.") }
                verify(try isRight(message, pass.isTimed ? nil : number))
            }
            try await session.send(receipt)
        }
        verify(try await inbox.next() == nil)
    }

    private func takeBlobs(_ inbox: inout Inbox) async throws {
        var blobs = session.messages(of: Blob.self).makeAsyncIterator()
        for pass in job.passes {
            for number in 0..<pass.count {
                guard let (blob, _) = try await blobs.next(isolation: #isolation) else {
                    fail("The caller left early.")
                }
                verify(pass.isTimed ? blob.bytes.count == messageSize : blob.bytes == payload(number))
            }
            try await session.send(receipt)
        }
        verify(try await inbox.next() == nil)
    }

    private func take(_ stream: ByteStream) async throws {
        for pass in job.passes {
            var (total, checked, unchecked) = (0, 0, [UInt8]())
            while total < pass.count * blockSize {
                guard let bytes = try await stream.read() else { fail("The stream ended early.") }
                total += bytes.count
                if !pass.isTimed { unchecked += bytes }
                while unchecked.count >= blockSize {
                    verify(Array(unchecked.prefix(blockSize)) == payload(checked, size: blockSize))
                    unchecked.removeFirst(blockSize)
                    checked += 1
                }
            }
            verify(total == pass.count * blockSize)
            try await stream.write(receipt)
        }
    }

    private func accept(_ offers: some AsyncSequence<FileOffer, Never>) async throws {
        for await offer in offers { _ = try await offer.accept(into: job.path) }
    }
}
