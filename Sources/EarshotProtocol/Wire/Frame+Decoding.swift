extension Frame {
    /// Bytes after the last known field are ignored, so that later versions can add fields.
    init(type code: UInt8, body bytes: ArraySlice<UInt8>) throws(Violation) {
        guard let type = FrameType(rawValue: code) else {
            guard code & FrameType.optionalBit != 0 else { throw Violation("unknown frame type \(code)") }
            self = .unknown(type: code)
            return
        }
        var body = ByteReader(bytes)
        switch type {
        case .hello: self = .hello(try body.hello())
        case .refuse: self = .refuse(try body.reason(), text: try body.text())
        case .keyProof: self = .keyProof(try body.digest())
        case .invite: self = .invite(try body.invite())
        case .accept: self = .accept(session: try body.randomID(), isMesh: try body.u8() & 1 != 0)
        case .ready: self = .ready(try body.ready())
        case .join: self = .join(addresses: try body.addresses())
        case .resume: self = .resume(link: try body.randomID(), received: try body.u64())
        case .attach: self = .attach(number: try body.u64(), position: try body.u64())
        case .acknowledge:
            self = .acknowledge(
                Acknowledgement(received: try body.u64(), taken: try body.u64(), takenCharge: try body.u64()))
        case .goodbye: self = .goodbye(try body.reason(), text: try body.text(), taken: try body.u64())
        case .pause: self = .pause
        case .ping: self = .ping(try body.u64())
        case .pong: self = .pong(try body.u64())
        case .pairCommit: self = .pairCommit(try body.digest())
        case .pairNonce: self = .pairNonce(try body.digest())
        case .pairReveal: self = .pairReveal(try body.digest())
        case .pairConfirm: self = .pairConfirm(addresses: try body.addresses())
        case .message: self = .message(try body.format(), body.rest())
        case .messageStart:
            self = .messageStart(try body.format(), size: try body.messageSize(), reservation: try body.u32())
        case .piece: self = .piece(body.rest())
        case .reserve: self = .reserve(id: try body.u32(), size: try body.messageSize())
        case .grant: self = .grant(id: try body.u32())
        case .release: self = .release(id: try body.u32())
        case .addresses: self = .addresses(try body.addresses())
        case .introduce:
            var node = NamedNode(id: try body.nodeID(), name: try body.name())
            let (session, addresses) = (try body.randomID(), try body.addresses())
            node.role = (try? body.nodeID()).map(Role.guest) ?? .device
            self = .introduce(Introduction(node: node, session: session, addresses: addresses))
        case .withdraw: self = .withdraw(try body.nodeID())
        case .datagram: self = .datagram(try body.format(), body.rest())
        case .packetsArrive: self = .packetsArrive
        case .describe: self = .describe
        case .description: self = .description(try body.textRecord())
        case .open:
            self = .open(stream: try body.u64(), kind: try body.u8(), name: try body.text(), header: try body.blob())
        case .data: self = .data(stream: try body.u64(), body.rest())
        case .end: self = .end(stream: try body.u64())
        case .credit: self = .credit(stream: try body.u64(), limit: try body.u64(), hasReadEnd: try body.u8() & 1 != 0)
        case .close: self = .close(stream: try body.u64(), try body.reason(), text: try body.text())
        case .bulk: self = .bulk(link: try body.randomID())
        case .verdict: self = .verdict(try body.verdict())
        case .filter: self = .filter(try body.filter())
        case .roster: self = .roster(digest: try body.u64(), isComplete: try body.u8() & 1 != 0)
        case .known:
            var tags: [UInt64] = []
            for _ in 0..<(try body.u16()) { tags.append(try body.u64()) }
            self = .known(tags: tags)
        case .seek: self = .seek(id: try body.u32(), try body.nodeID())
        case .reach:
            let (id, code) = (try body.u32(), Int(try body.u8()))
            self = .reach(id: id, code == 0 ? .noSuchMember : code == 1 ? .notNow : .hops(code))
        case .report:
            self = .report(
                Report(
                    stamp: try body.u64(), echo: try body.u64(), delay: try body.u64(), datagramsSent: try body.u64(),
                    datagramsMissing: try body.u64()))
        }
    }
}

extension ByteReader {
    fileprivate mutating func hello() throws(Violation) -> Frame.Hello {
        var hello = Frame.Hello(
            instance: try randomID(), uptimeMilliseconds: try u64(), port: try u16(), name: try name(),
            service: try text(), extensionBytes: try blob(), additions: Additions(rawValue: (try? u32()) ?? 0))
        if hello.additions.contains(.guests), let tag = try? randomID(), let instance = try? randomID(), tag != .zero {
            hello.guest = Frame.Hello.Guest(tag: tag, hostInstance: instance)
        }
        return hello
    }

    fileprivate mutating func verdict() throws(Violation) -> Frame.Verdict {
        let (isRefusal, reason) = (try u8() & 1 != 0, try text())
        var messages: [Range<UInt64>] = []
        for _ in 0..<(try u16()) {
            let (first, end) = (try u64(), try u64())
            guard first < end else { throw Violation("a verdict names no messages") }
            messages.append(first..<end)
        }
        return Frame.Verdict(refusal: isRefusal ? reason : nil, messages: messages)
    }

    fileprivate mutating func filter() throws(Violation) -> KindFilter {
        let isAllowList = try u8() & 1 != 0
        var kinds: [String] = []
        for _ in 0..<(try u8()) { kinds.append(try text()) }
        return KindFilter(isAllowList: isAllowList, kinds: kinds)
    }

    fileprivate mutating func invite() throws(Violation) -> Frame.Invite {
        let (session, link, flags) = (try randomID(), try randomID(), try u8())
        return Frame.Invite(
            session: session, link: link, isMesh: flags & 1 != 0, isAutomatic: flags & 2 != 0,
            timeoutMilliseconds: try u32(), introducedTo: try optionalID(), purpose: try text(), context: try blob(),
            room: try? room())
    }

    fileprivate mutating func ready() throws(Violation) -> Frame.Ready {
        let existing = try optionalID()
        var held: [LinkID] = []
        for _ in 0..<(try u16()) { held.append(try randomID()) }
        return Frame.Ready(existing: existing, held: held, addresses: try addresses())
    }

    fileprivate mutating func textRecord() throws(Violation) -> [[UInt8]] {
        let bytes = try blob()
        guard bytes.count <= Limits.description else { throw Violation("a description is too long") }
        var (record, strings) = (ByteReader(bytes[...]), [[UInt8]]())
        while !record.isAtEnd { strings.append(Array(try record.take(Int(try record.u8())))) }
        return strings
    }

    fileprivate mutating func format() throws(Violation) -> PayloadFormat {
        switch try u8() {
        case 0: .bytes
        case 1: .text
        case 2: .typed(kind: try text())
        default: throw Violation("unknown message format")
        }
    }
}
