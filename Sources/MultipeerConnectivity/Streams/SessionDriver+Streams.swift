internal import Earshot

extension SessionDriver {
    func startStream(named name: String, to label: PeerLabel) throws -> OutputStream {
        try requireShort(name)
        let member = try member(label)
        let buffer = StreamBuffer(appWrites: true)
        let windUp: @Sendable () -> Bool = {
            buffer.stopWrites(with: MCError(.notConnected, "The session has disconnected."))
            return true
        }
        member.run(windUp: windUp) {
            do {
                let stream = try await member.session.openStream(named: name, to: member.peer)
                // The reader may go away while the app has nothing to write.
                let watching = Task {
                    try await stream.waitUntilClosed()
                    buffer.end(with: MCError(.notConnected, "The other end of the stream is closed."))
                }
                defer { watching.cancel() }
                while let bytes = await buffer.takeForNetwork() {
                    try await stream.write(bytes)
                    member.noteProgress()
                }
                if buffer.isComplete { try stream.finish() }
            } catch {
                buffer.end(with: MCError.translating(error))
            }
        }
        return SessionOutputStream(buffer: buffer)
    }

    /// Call it on the queue.
    func receive(_ stream: ByteStream) {
        let buffer = StreamBuffer(appWrites: false)
        let reading = Task.detached {
            do {
                for try await bytes in stream { await buffer.putFromNetwork(bytes) }
                buffer.end(with: nil)
            } catch {
                buffer.end(with: MCError.translating(error))
            }
        }
        let input = SessionInputStream(buffer: buffer) { reading.cancel() }
        tell { $0.session($1, didReceive: input, withName: stream.name, fromPeer: MCPeerID(PeerLabel(stream.peer))) }
    }
}
