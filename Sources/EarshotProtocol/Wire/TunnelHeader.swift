/// What a stream of the kind `tunnel` is for.
enum TunnelHeader: Equatable {
    /// The receiver is to pass it on to this member of its own.
    case onward(to: NodeID)
    /// It ends at the receiver, after so many direct links.
    case arriving(hops: Int)

    var encoded: [UInt8] {
        switch self {
        case .onward(let node): [0] + node.key.bytes + node.instance.bytes
        case .arriving(let hops): [1, UInt8(hops)]
        }
    }

    init(decoding bytes: [UInt8]) throws(Violation) {
        var reader = ByteReader(bytes[...])
        switch try reader.u8() {
        case 0: self = .onward(to: try reader.nodeID())
        case 1: self = .arriving(hops: max(2, Int(try reader.u8())))
        default: throw Violation("a tunnel of an unknown kind")
        }
    }
}
