/// What a member asks of a shared folder. It is the header of a stream of the kind `share`.
package struct ShareRequest: Equatable, Sendable {
    package enum Action: UInt8, Sendable {
        case list = 0
        case fetch = 1
        case update = 2
    }

    package let action: Action
    /// Each from the shared folder down. One with no names is that folder itself.
    package let paths: [[FileName]]

    package init(_ action: Action, paths: [[FileName]]) { (self.action, self.paths) = (action, paths) }

    package init(decoding bytes: [UInt8]) throws(Violation) {
        var reader = ByteReader(bytes[...])
        guard let action = Action(rawValue: try reader.u8()) else { throw Violation("an unknown request to a share") }
        var paths: [[FileName]] = []
        for _ in 0..<(try reader.u16()) {
            var path: [FileName] = []
            for _ in 0..<(try reader.u8()) { path.append(try reader.fileName()) }
            paths.append(path)
        }
        guard !paths.isEmpty, Set(paths).count == paths.count else {
            throw Violation("a request to a share names nothing, or one thing twice")
        }
        self.init(action, paths: paths)
    }

    /// A share must not slip in other files, nor make an update of what was to be a new copy.
    package func isAnswered(by offer: TransferOffer) -> Bool {
        offer.itemCount == paths.count && offer.isUpdate == (action == .update)
            && zip(paths, offer.names).allSatisfy { path, name in path.last ?? name == name }
    }

    /// Nil if it would not fit in a stream's header.
    package var encoded: [UInt8]? {
        var bytes = [action.rawValue]
        bytes.put(UInt16(clamping: paths.count))
        for path in paths {
            guard path.count <= Limits.folderDepth else { return nil }
            bytes.append(UInt8(path.count))
            for name in path { bytes.put(name) }
        }
        return bytes.count <= Limits.context ? bytes : nil
    }
}

/// A share's answer, with a 16-bit length in front. After an offer, the stream goes on as a transfer from the share.
package enum ShareAnswer: Equatable, Sendable {
    case offer(TransferOffer)
    case refused(String)

    package var encoded: [UInt8] {
        var body: [UInt8]
        switch self {
        case .offer(let offer): body = [0] + offer.encoded
        case .refused(let reason):
            body = [1]
            body.put(reason)
        }
        var bytes: [UInt8] = []
        bytes.put(blob: body)
        return bytes
    }

    package init(body: [UInt8]) throws(Violation) {
        var reader = ByteReader(body[...])
        self =
            try reader.u8() == 0
            ? .offer(try TransferOffer(decoding: Array(reader.rest()))) : .refused(try reader.text())
    }
}
