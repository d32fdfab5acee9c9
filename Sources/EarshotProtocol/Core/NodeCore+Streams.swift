// Streams, which also carry requests and transfers. Their frames are sequenced, so they survive as messages do.
extension NodeCore {
    // MARK: Opening

    /// Nil while too many are open with that peer. One that is `nested` in a handler never waits for a place: those
    /// that hold the places may be waiting for it.
    package func openStream(
        _ kind: StreamKind, named name: String, header: [UInt8], to peer: NamedNode, in id: SessionID, nested: Bool
    ) throws(Failure) -> StreamHandle? {
        guard let session = sessions[id], session.isOpen else { throw Failure(.closed) }
        guard let member = session.member(peer.id) else { throw Failure(.notMember, peer: peer) }
        let link = kind == .files ? bulkLink(of: member) : member
        guard nested || link.openedHere[kind, default: 0] < kind.places, link.outbox.hasRoomToOpen else {
            link.isOpeningBlocked = true
            return nil
        }
        link.openedHere[kind, default: 0] += 1
        link.lastStreamHere += 1
        // The chooser's numbers are even.
        let number = link.lastStreamHere * 2 + (isChooser(with: peer.id) ? 0 : 1)
        post(.open(stream: number, kind: kind.rawValue, name: name, header: header), on: link)
        let stream = add(kind, named: name, header: [], number: number, on: link, isOurs: true)
        openWindow(of: stream)
        return stream.handle
    }

    /// Says whether the app takes streams of a kind. For requests, `names` are their kinds.
    package func setHandles(_ kind: StreamKind, _ handles: Bool, names: Set<String> = [], in id: SessionID) {
        guard let session = sessions[id] else { return }
        if kind == .request { session.requestKinds = names }
        if handles {
            session.arrivals[kind] = session.arrivals[kind] ?? []
            return
        }
        for stream in session.arrivals.removeValue(forKey: kind) ?? [] { closeStream(stream.handle, .notListening) }
    }

    package func hasWaitingStream(_ kind: StreamKind, in id: SessionID) -> Bool {
        sessions[id]?.arrivals[kind]?.isEmpty == false
    }

    package func nextStream(_ kind: StreamKind, in id: SessionID) -> IncomingStream? {
        guard let session = sessions[id], session.arrivals[kind]?.isEmpty == false else { return nil }
        guard let stream = session.arrivals[kind]?.removeFirst() else { return nil }
        openWindow(of: stream)
        return stream.opening
    }

    /// Only once the app has the stream, so that one which nobody takes costs little. Both apps may write before they
    /// read; the other kinds always read at once, and save the frame.
    private func openWindow(of stream: Stream) {
        guard stream.kind == .bytes, stream.failure == nil else { return }
        post(.credit(stream: stream.number, limit: stream.flow.openWindow(), hasReadEnd: false), on: stream.link)
    }

    // MARK: Using

    /// Gives how many of the bytes it has taken, which is 0 while there is no room.
    package func write(_ bytes: ArraySlice<UInt8>, to handle: StreamHandle) throws(Failure) -> Int {
        let stream = try working(handle)
        guard !stream.flow.hasFinished else { throw Failure(.streamFinished) }
        var rest = bytes.prefix(stream.flow.room)
        while !rest.isEmpty, stream.link.outbox.hasRoomForStreams {
            let part = rest.prefix(Limits.frameBody - 8)
            stream.link.outbox.post(streamFrame: .data(stream: stream.number, part))
            stream.flow.didSend(part.count)
            rest = rest.dropFirst(part.count)
        }
        if !rest.isEmpty, !stream.link.blockedStreams.contains(handle) { stream.link.blockedStreams.append(handle) }
        markForWriting(stream.link.connection)
        return rest.startIndex - bytes.startIndex
    }

    package func finishStream(_ handle: StreamHandle) throws(Failure) {
        guard streams[handle]?.flow.hasFinished != true else { return }
        let stream = try working(handle)
        stream.flow.hasFinished = true
        stream.link.outbox.post(streamFrame: .end(stream: stream.number))
        markForWriting(stream.link.connection)
    }

    /// Nil while nothing is waiting, and empty at the end. A stream that was cut off has no end: it throws.
    package func read(from handle: StreamHandle) throws(Failure) -> [UInt8]? {
        guard let stream = streams[handle] else { throw Failure(.streamClosed) }
        if let bytes = stream.flow.take() {
            if stream.failure == nil, let limit = stream.flow.newCredit() {
                post(.credit(stream: stream.number, limit: limit, hasReadEnd: false), on: stream.link)
            }
            return bytes
        }
        guard stream.flow.hasPeerFinished else {
            _ = try working(handle)
            return nil
        }
        // A reply says more than that the request was read.
        if stream.flow.takeEnd(), stream.failure == nil, stream.kind != .request {
            post(.credit(stream: stream.number, limit: 0, hasReadEnd: true), on: stream.link)
        }
        return []
    }

    /// Whether the peer's app has read to our end. Throws if it never will.
    package func isConfirmed(_ handle: StreamHandle) throws(Failure) -> Bool {
        if streams[handle]?.flow.isConfirmed == true { return true }
        _ = try working(handle)
        return false
    }

    package func isWorking(_ handle: StreamHandle) -> Bool { (try? working(handle)) != nil }

    /// Lets go of a stream. What was written, and its end if it has one, still arrive.
    package func closeStream(_ handle: StreamHandle, _ reason: Reason, text: String = "") {
        guard let stream = streams.removeValue(forKey: handle) else { return }
        if !stream.isOurs { stream.member.heldFromPeer[stream.kind, default: 0] -= 1 }
        stream.link.requestBytes -= stream.requestBytes
        guard stream.failure == nil else { return signal(.stream(handle)) }
        post(.close(stream: stream.number, reason, text: text), on: stream.link)
        cutOff(stream, Failure(.streamClosed))
    }

    private func working(_ handle: StreamHandle) throws(Failure) -> Stream {
        guard let stream = streams[handle] else { throw Failure(.streamClosed) }
        if let failure = stream.failure { throw failure }
        return stream
    }

    // MARK: From the link

    func receive(streamFrame frame: Frame, number: UInt64, on link: Link) throws(Violation) {
        if case .open(_, let kind, let name, let header) = frame {
            return try opened(number, kind: StreamKind(rawValue: kind), name: name, header: header, on: link)
        }
        // We may have closed it while this was on its way.
        guard let stream = link.streams[number] else { return }
        switch frame {
        case .data(_, let bytes):
            try stream.flow.receive(bytes)
            if stream.isIncomingRequest { hold(bytes.count, of: stream) }
        case .end: stream.flow.receiveEnd()
        case .credit(_, let limit, let hasReadEnd): try stream.flow.credit(limit: limit, hasReadEnd: hasReadEnd)
        case .close(_, let reason, let text): cutOff(stream, Failure(.streamEnded(reason), peer: link.peer, text: text))
        default: break
        }
        signal(.stream(stream.handle))
    }

    /// A request is held whole until its handler has ended, and a window bounds only what is unread.
    private func hold(_ count: Int, of request: Stream) {
        request.requestBytes += count
        request.link.requestBytes += count
        if count > 0 { request.link.requestDeadline = after(Timing.unfinishedRequest) }
        if request.link.requestBytes > Limits.requestBytes { closeStream(request.handle, .busy) }
    }

    /// They take turns on a slow link, so only a silence of them all counts.
    func closeStalledRequests(on link: Link) {
        guard link.interruption == nil, isDue(link.requestDeadline.map { max($0, judgeFrom) }) else { return }
        link.requestDeadline = nil
        for stream in link.streams.values where stream.isIncomingRequest && !stream.flow.hasPeerFinished {
            closeStream(stream.handle, .withdrawn, text: "the request was never finished")
        }
    }

    func wakeStreams(on link: Link) {
        if !link.blockedStreams.isEmpty, link.outbox.hasMuchRoomForStreams {
            for handle in exchange(&link.blockedStreams, with: []) { signal(.stream(handle)) }
        }
        if link.isOpeningBlocked, link.outbox.hasRoomToOpen {
            link.isOpeningBlocked = false
            signal(.roster(link.session.id))
        }
    }

    func cutOffStreams(on link: Link, because reason: Reason, text: String) {
        for stream in link.streams.values { cutOff(stream, Failure(.streamEnded(reason), peer: link.peer, text: text)) }
    }

    private func opened(_ number: UInt64, kind: StreamKind?, name: String, header: [UInt8], on link: Link)
        throws(Violation)
    {
        guard number > link.lastStreamThere, number.isMultiple(of: 2) != isChooser(with: link.peer.id) else {
            throw Violation("a stream has a number out of turn")
        }
        guard kind == nil || (kind == .files) == (link.parent != nil) else {
            throw Violation("a stream is on the wrong link")
        }
        link.lastStreamThere = number
        let session = link.session
        guard let kind, let waiting = session.arrivals[kind]?.count,
            kind != .request || session.requestKinds.contains(name)
        else { return post(.close(stream: number, .notListening, text: ""), on: link) }
        // A handler that ignores cancellation still holds its stream, so opening and closing cannot pile them up.
        guard kind == .request || waiting < Limits.waitingStreams,
            (link.parent ?? link).heldFromPeer[kind, default: 0]
                < (kind == .files ? Limits.transfersHeld : Limits.streamsHeld)
        else {
            return post(.close(stream: number, .busy, text: ""), on: link)
        }
        let stream = add(kind, named: name, header: header, number: number, on: link, isOurs: false)
        stream.member.heldFromPeer[kind, default: 0] += 1
        if kind == .request { link.requestDeadline = after(Timing.unfinishedRequest) }
        session.arrivals[kind]?.append(stream)
        signal(kind == .request ? .requests : .arrivals(session.id))
    }

    private func add(
        _ kind: StreamKind, named name: String, header: [UInt8], number: UInt64, on link: Link, isOurs: Bool
    ) -> Stream {
        let opening = IncomingStream(
            handle: StreamHandle(serial: nextSerial()), peer: link.peer, name: name, header: header)
        let stream = Stream(opening, kind: kind, number: number, link: link, isOurs: isOurs)
        streams[stream.handle] = stream
        link.streams[number] = stream
        return stream
    }

    private func cutOff(_ stream: Stream, _ failure: Failure) {
        stream.failure = failure
        stream.link.streams[stream.number] = nil
        if stream.isOurs { stream.link.openedHere[stream.kind, default: 0] -= 1 }
        signal(.stream(stream.handle))
        wakeStreams(on: stream.link)
    }
}
