extension Frame {
    /// Appends the type, the length and the body. Callers keep variable fields within their limits.
    func encode(into output: inout [UInt8]) {
        Self.encode(into: &output, body: encodeBody)
    }

    /// The same bytes as `message` gives, without building the frame.
    static func encode(message payload: Payload, into output: inout [UInt8]) {
        encode(into: &output) { body in
            body.put(payload.format)
            // Appending the array itself would retain it.
            payload.bytes.withUnsafeBufferPointer { body += $0 }
            return FrameType.message.rawValue
        }
    }

    @inline(__always)
    private static func encode(into output: inout [UInt8], body: (inout [UInt8]) -> UInt8) {
        // Room for a small frame and an acknowledgement after it, in one allocation.
        if output.isEmpty { output.reserveCapacity(224) }
        let start = output.count
        output.append(addingCapacity: FrameReader.headerSize) { $0.append(repeating: 0, count: FrameReader.headerSize) }
        let type = body(&output)
        let length = UInt16(output.count - start - FrameReader.headerSize)
        var bytes = output.mutableSpan
        bytes[start] = type
        bytes[start + 1] = UInt8(length >> 8)
        bytes[start + 2] = UInt8(length & 0xFF)
    }

    private func encodeBody(into body: inout [UInt8]) -> UInt8 {
        let type: FrameType
        switch self {
        case .hello(let hello):
            type = .hello
            body.put(hello.instance)
            body.put(hello.uptimeMilliseconds)
            body.put(hello.port)
            body.put(hello.name)
            body.put(hello.service)
            body.put(blob: hello.extensionBytes)
            if !hello.additions.isEmpty { body.put(hello.additions.rawValue) }
            if let guest = hello.guest {
                body.put(guest.tag)
                body.put(guest.hostInstance)
            }
        case .refuse(let reason, let text):
            type = .refuse
            body.append(reason.rawValue)
            body.put(text)
        case .keyProof(let proof):
            type = .keyProof
            body += proof
        case .invite(let invite):
            type = .invite
            body.put(invite.session)
            body.put(invite.link)
            body.append((invite.isMesh ? 1 : 0) | (invite.isAutomatic ? 2 : 0))
            body.put(invite.timeoutMilliseconds)
            body.put(invite.introducedTo ?? .zero)
            body.put(invite.purpose)
            body.put(blob: invite.context)
            invite.room?.encode(into: &body)
        case .accept(let session, let isMesh):
            type = .accept
            body.put(session)
            body.append(isMesh ? 1 : 0)
        case .ready(let ready):
            type = .ready
            body.put(ready.existing ?? .zero)
            body.put(UInt16(ready.held.count))
            for link in ready.held { body.put(link) }
            body.put(ready.addresses)
        case .join(let addresses):
            type = .join
            body.put(addresses)
        case .resume(let link, let received):
            type = .resume
            body.put(link)
            body.put(received)
        case .attach(let number, let position):
            type = .attach
            body.put(number)
            body.put(position)
        case .acknowledge(let acknowledgement):
            type = .acknowledge
            body.put(acknowledgement.received)
            body.put(acknowledgement.taken)
            body.put(acknowledgement.takenCharge)
        case .goodbye(let reason, let text, let taken):
            type = .goodbye
            body.append(reason.rawValue)
            body.put(text)
            body.put(taken)
        case .pause:
            type = .pause
        case .ping(let number):
            type = .ping
            body.put(number)
        case .pong(let number):
            type = .pong
            body.put(number)
        case .pairCommit(let commitment):
            type = .pairCommit
            body += commitment
        case .pairNonce(let nonce):
            type = .pairNonce
            body += nonce
        case .pairReveal(let nonce):
            type = .pairReveal
            body += nonce
        case .pairConfirm(let addresses):
            type = .pairConfirm
            body.put(addresses)
        case .message(let format, let bytes):
            type = .message
            body.put(format)
            body += bytes
        case .messageStart(let format, let size, let reservation):
            type = .messageStart
            body.put(format)
            body.put(UInt32(size))
            body.put(reservation)
        case .piece(let bytes):
            type = .piece
            body += bytes
        case .reserve(let id, let size):
            type = .reserve
            body.put(id)
            body.put(UInt32(size))
        case .grant(let id):
            type = .grant
            body.put(id)
        case .release(let id):
            type = .release
            body.put(id)
        case .addresses(let addresses):
            type = .addresses
            body.put(addresses)
        case .introduce(let introduction):
            type = .introduce
            body.put(introduction.node.id)
            body.put(introduction.node.name)
            body.put(introduction.session)
            body.put(introduction.addresses)
            if let host = introduction.node.host { body.put(host) }
        case .withdraw(let node):
            type = .withdraw
            body.put(node)
        case .datagram(let format, let bytes):
            type = .datagram
            body.put(format)
            body += bytes
        case .packetsArrive:
            type = .packetsArrive
        case .describe:
            type = .describe
        case .description(let strings):
            type = .description
            body.put(blob: strings.flatMap { [UInt8($0.count)] + $0 })
        case .open(let stream, let kind, let name, let header):
            type = .open
            body.put(stream)
            body.append(kind)
            body.put(name)
            body.put(blob: header)
        case .data(let stream, let bytes):
            type = .data
            body.put(stream)
            body += bytes
        case .end(let stream):
            type = .end
            body.put(stream)
        case .credit(let stream, let limit, let hasReadEnd):
            type = .credit
            body.put(stream)
            body.put(limit)
            body.append(hasReadEnd ? 1 : 0)
        case .close(let stream, let reason, let text):
            type = .close
            body.put(stream)
            body.append(reason.rawValue)
            body.put(text)
        case .bulk(let link):
            type = .bulk
            body.put(link)
        case .verdict(let verdict):
            type = .verdict
            body.append(verdict.refusal == nil ? 0 : 1)
            body.put(verdict.refusal ?? "")
            body.put(UInt16(verdict.messages.count))
            for numbers in verdict.messages {
                body.put(numbers.lowerBound)
                body.put(numbers.upperBound)
            }
        case .filter(let filter):
            type = .filter
            body += [filter.isAllowList ? 1 : 0, UInt8(filter.kinds.count)]
            for kind in filter.kinds { body.put(kind) }
        case .roster(let digest, let isComplete):
            type = .roster
            body.put(digest)
            body.append(isComplete ? 1 : 0)
        case .known(let tags):
            type = .known
            body.put(UInt16(tags.count))
            for tag in tags { body.put(tag) }
        case .seek(let id, let node):
            type = .seek
            body.put(id)
            body.put(node)
        case .reach(let id, let reach):
            type = .reach
            body.put(id)
            switch reach {
            case .noSuchMember: body.append(0)
            case .notNow: body.append(1)
            case .hops(let hops): body.append(UInt8(hops))
            }
        case .report(let report):
            type = .report
            for field in [report.stamp, report.echo, report.delay, report.datagramsSent, report.datagramsMissing] {
                body.put(field)
            }
        case .unknown(let type):
            return type
        }
        return type.rawValue
    }
}

extension [UInt8] {
    fileprivate mutating func put(_ format: PayloadFormat) {
        switch format {
        case .bytes: append(0)
        case .text: append(1)
        case .typed(let kind):
            append(2)
            put(kind)
        }
    }
}
