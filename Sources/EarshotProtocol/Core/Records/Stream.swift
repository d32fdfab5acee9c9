/// Names a stream for as long as the app holds it.
package struct StreamHandle: Hashable, Sendable {
    let serial: Int
}

package struct IncomingStream: Sendable {
    package let handle: StreamHandle
    package let peer: NamedNode
    package let name: String
    package let header: [UInt8]
}

final class Stream {
    let opening: IncomingStream
    let kind: StreamKind
    let number: UInt64
    let link: Link
    let isOurs: Bool
    var flow: StreamFlow
    /// Why nothing more will cross. What has arrived can still be read.
    var failure: Failure?
    /// What it counts towards its link's `requestBytes`.
    var requestBytes = 0

    init(_ opening: IncomingStream, kind: StreamKind, number: UInt64, link: Link, isOurs: Bool) {
        self.opening = opening
        self.kind = kind
        self.number = number
        self.link = link
        self.isOurs = isOurs
        flow = StreamFlow(kind: kind)
    }

    var handle: StreamHandle { opening.handle }
    var isIncomingRequest: Bool { kind == .request && !isOurs }
    var member: Link { link.parent ?? link }
}
