/// Streams, which also carry requests and transfers. Their frames are sequenced, so they survive as messages do.
package final class Streams {
    /// A stream that the peer has opened, and that is still to be accepted or refused.
    struct Opening {
        fileprivate let number: UInt64
        fileprivate let channel: Channel
        /// Nil for a kind of a later version.
        let kind: StreamKind?
        let name: String
        let header: [UInt8]
    }

    private let context: Context
    private var streams: [StreamHandle: Stream] = [:]

    init(_ context: Context) { self.context = context }

    // MARK: Opening

    /// Nil while too many are open on that channel. One that is `nested` in a handler never waits for a place: those
    /// that hold the places may be waiting for it.
    func open(_ kind: StreamKind, named name: String, header: [UInt8], on channel: Channel, nested: Bool)
        -> StreamHandle?
    {
        guard nested || channel.streams.openedHere[kind, default: 0] < kind.places, channel.isKeepingUp else {
            channel.streams.isOpeningBlocked = true
            return nil
        }
        channel.streams.openedHere[kind, default: 0] += 1
        channel.streams.countHere += 1
        // The chooser's numbers are even.
        let number = channel.streams.countHere * 2 + (context.isChooser(with: channel.peer.id) ? 0 : 1)
        channel.post(.open(stream: number, kind: kind.rawValue, name: name, header: header))
        let handle = add(kind, number: number, on: channel, isOurs: true)
        openWindow(of: handle)
        return handle
    }

    /// Nil if the peer makes us hold too many already. A handler that ignores cancellation still holds its stream, so
    /// opening and closing cannot pile them up.
    func accept(_ opening: Opening, as kind: StreamKind) -> IncomingStream? {
        let (channel, holder) = (opening.channel, opening.channel.parent ?? opening.channel)
        guard holder.streams.heldFromPeer[kind, default: 0] < kind.mostHeld else { return nil }
        holder.streams.heldFromPeer[kind, default: 0] += 1
        if kind == .request { channel.streams.requestDeadline = channel.alarm.after(Timing.unfinishedRequest) }
        return IncomingStream(
            handle: add(kind, number: opening.number, on: channel, isOurs: false), peer: channel.peer,
            name: opening.name,
            header: opening.header)
    }

    func refuse(_ opening: Opening, _ reason: Reason) {
        opening.channel.post(.close(stream: opening.number, reason, text: ""))
    }

    /// Only once the app has the stream, so that one which nobody takes costs little. Both apps may write before they
    /// read; the other kinds always read at once, and save the frame.
    func openWindow(of handle: StreamHandle) {
        guard let stream = streams[handle], [.bytes, .named].contains(stream.kind), stream.failure == nil else {
            return
        }
        stream.channel.post(.credit(stream: stream.number, limit: stream.flow.openWindow(), hasReadEnd: false))
    }

    /// For a tunnel that is busy.
    func widenWindow(of handle: StreamHandle) {
        guard let stream = streams[handle], stream.failure == nil else { return }
        stream.flow.window = UInt64(Limits.window)
        stream.channel.post(.credit(stream: stream.number, limit: stream.flow.openWindow(), hasReadEnd: false))
    }

    private func add(_ kind: StreamKind, number: UInt64, on channel: Channel, isOurs: Bool) -> StreamHandle {
        let handle = StreamHandle(serial: context.nextSerial(), isTunnel: kind == .tunnel)
        let stream = Stream(handle: handle, kind: kind, number: number, channel: channel, isOurs: isOurs)
        (streams[handle], channel.streams.open[number]) = (stream, stream)
        return handle
    }

    // MARK: Using

    /// Gives how many of the bytes it has taken, which is 0 while there is no room.
    package func write(_ bytes: ArraySlice<UInt8>, to handle: StreamHandle) throws(Failure) -> Int {
        let stream = try working(handle)
        guard !stream.flow.hasFinished else { throw Failure(.streamFinished) }
        let channel = stream.channel
        var rest = bytes.prefix(stream.flow.room)
        var turn = handle.isTunnel ? turn(of: stream) : .max
        while !rest.isEmpty, turn > 0, handle.isTunnel || channel.hasRoomForStreams {
            let part = rest.prefix(min(turn, Limits.streamData))
            turn -= part.count
            channel.post(streamFrame: .data(stream: stream.number, part))
            stream.flow.didSend(part.count)
            stream.endOfTurn = channel.endPosition
            rest = rest.dropFirst(part.count)
        }
        if !rest.isEmpty, !channel.streams.blocked.contains(handle) { channel.streams.blocked.append(handle) }
        channel.markForWriting()
        return rest.startIndex - bytes.startIndex
    }

    /// A tunnel may run only a little ahead of the connection, so a quiet one never waits long behind busy ones.
    private func turn(of tunnel: Stream) -> Int {
        let channel = tunnel.channel
        let ahead = channel.unwrittenBytes - Int(clamping: channel.endPosition - tunnel.endOfTurn)
        return channel.isKeepingUp ? (channel.route.connection?.id.carrier ?? .radio).tunnelTurn - max(0, ahead) : 0
    }

    package func finish(_ handle: StreamHandle) throws(Failure) {
        guard streams[handle]?.flow.hasFinished != true else { return }
        let stream = try working(handle)
        stream.flow.hasFinished = true
        stream.channel.post(streamFrame: .end(stream: stream.number))
        stream.channel.markForWriting()
    }

    /// Nil while nothing is waiting, and empty at the end. A stream that was cut off has no end: it throws.
    package func read(from handle: StreamHandle) throws(Failure) -> [UInt8]? {
        guard let stream = streams[handle] else { throw Failure(.streamClosed) }
        if let bytes = stream.flow.take() {
            if stream.failure == nil, let limit = stream.flow.newCredit() {
                stream.channel.post(.credit(stream: stream.number, limit: limit, hasReadEnd: false))
            }
            return bytes
        }
        guard stream.flow.hasPeerFinished else {
            _ = try working(handle)
            return nil
        }
        // A reply says more than that the request was read.
        if stream.flow.takeEnd(), stream.failure == nil, stream.kind != .request {
            stream.channel.post(.credit(stream: stream.number, limit: 0, hasReadEnd: true))
        }
        return []
    }

    /// Whether a read would give the end, which it then tells the peer of. Nil while nothing is waiting.
    package func isAtEnd(_ handle: StreamHandle) throws(Failure) -> Bool? {
        guard let stream = streams[handle] else { throw Failure(.streamClosed) }
        if stream.flow.hasUnread { return false }
        if stream.flow.hasPeerFinished { return true }
        _ = try working(handle)
        return nil
    }

    /// Whether the peer's app has read to our end. Throws if it never will.
    package func isConfirmed(_ handle: StreamHandle) throws(Failure) -> Bool {
        if streams[handle]?.flow.isConfirmed == true { return true }
        _ = try working(handle)
        return false
    }

    package func isWorking(_ handle: StreamHandle) -> Bool { (try? working(handle)) != nil }

    /// Lets go of a stream. What was written, and its end if it has one, still arrive.
    package func close(_ handle: StreamHandle, _ reason: Reason, text: String = "") {
        guard let stream = streams.removeValue(forKey: handle) else { return }
        let channel = stream.channel
        if !stream.isOurs { (channel.parent ?? channel).streams.heldFromPeer[stream.kind, default: 0] -= 1 }
        channel.streams.requestBytes -= stream.requestBytes
        guard stream.failure == nil else { return context.stir(handle) }
        channel.post(.close(stream: stream.number, reason, text: text))
        cutOff(stream, Failure(.streamClosed))
    }

    private func working(_ handle: StreamHandle) throws(Failure) -> Stream {
        guard let stream = streams[handle] else { throw Failure(.streamClosed) }
        if let failure = stream.failure { throw failure }
        return stream
    }

    // MARK: From the channel

    func receive(_ frame: Frame, number: UInt64, on channel: Channel) throws(Violation) -> Opening? {
        if case .open(_, let code, let name, let header) = frame {
            let kind = StreamKind(rawValue: code)
            guard number > exchange(&channel.streams.lastNumberThere, with: number),
                number.isMultiple(of: 2) != context.isChooser(with: channel.peer.id)
            else { throw Violation("a stream has a number out of turn") }
            guard kind == nil || kind?.isBulk == (channel.parent != nil) else {
                throw Violation("a stream is on the wrong link")
            }
            return Opening(number: number, channel: channel, kind: kind, name: name, header: header)
        }
        // We may have closed it while this was on its way.
        guard let stream = channel.streams.open[number] else { return nil }
        switch frame {
        case .data(_, let bytes):
            try stream.flow.receive(bytes)
            if stream.isIncomingRequest { hold(bytes.count, of: stream) }
        case .end: stream.flow.receiveEnd()
        case .credit(_, let limit, let hasReadEnd): try stream.flow.credit(limit: limit, hasReadEnd: hasReadEnd)
        case .close(_, let reason, let text):
            cutOff(stream, Failure(.streamEnded(reason), peer: channel.peer, text: text))
        default: break
        }
        context.stir(stream.handle)
        return nil
    }

    /// A request is held whole until its handler has ended, and a window bounds only what is unread.
    private func hold(_ count: Int, of request: Stream) {
        let channel = request.channel
        request.requestBytes += count
        channel.streams.requestBytes += count
        if count > 0 { channel.streams.requestDeadline = channel.alarm.after(Timing.unfinishedRequest) }
        if channel.streams.requestBytes > Limits.requestBytes { close(request.handle, .busy) }
    }

    /// They take turns on a slow link, so only a silence of them all counts.
    func closeStalledRequests(on channel: Channel) {
        guard !channel.isInterrupted, channel.alarm.isOverdue(channel.streams.requestDeadline) else { return }
        channel.streams.requestDeadline = nil
        for stream in channel.streams.open.values where stream.isIncomingRequest && !stream.flow.hasPeerFinished {
            close(stream.handle, .withdrawn, text: "the request was never finished")
        }
    }

    func cutOffAll(on channel: Channel, because reason: Reason, text: String, sparing kind: StreamKind? = nil) {
        for stream in channel.streams.open.values where stream.kind != kind {
            cutOff(stream, Failure(.streamEnded(reason), peer: channel.peer, text: text))
        }
    }

    private func cutOff(_ stream: Stream, _ failure: Failure) {
        stream.failure = failure
        stream.channel.streams.open[stream.number] = nil
        if stream.isOurs { stream.channel.streams.openedHere[stream.kind, default: 0] -= 1 }
        context.stir(stream.handle)
        stream.channel.wakeStreams()
    }
}
