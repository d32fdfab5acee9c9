internal import CEarshotLibC
import EarshotLibC
import EarshotPlatform
import EarshotSystem

/// Asks the kernel about links, addresses and routes (rtnetlink(7)). It sends no packet.
final class RouteSocket {
    /// One reply: a fixed header, and then attributes.
    struct Reply<Header: BitwiseCopyable> {
        let header: Header
        let attributes: Attributes
    }

    /// Values by their type's number.
    struct Attributes {
        private var values: [Int: ArraySlice<UInt8>] = [:]

        init(_ bytes: ArraySlice<UInt8>) {
            var rest = bytes
            while let head = rest.value(as: rtattr.self), head.rta_len >= 4, head.rta_len <= rest.count {
                // The two highest bits are flags.
                values[Int(head.rta_type & 0x3FFF)] = rest.prefix(Int(head.rta_len)).dropFirst(4)
                rest = rest.dropFirst(aligned(Int(head.rta_len)))
            }
        }

        subscript(type: Int) -> ArraySlice<UInt8>? { values[type] }
        func number(_ type: Int) -> Int? { values[type]?.value(as: UInt32.self).map(Int.init) }
        func text(_ type: Int) -> String? {
            values[type].map { String(decoding: $0.prefix { $0 != 0 }, as: UTF8.self) }
        }
    }

    /// The kernel fills no more than 32 KiB at a time.
    private static let largestBatch = 32 << 10

    private let descriptor: Int32
    private var sequence: UInt32 = 0
    private var buffer = [UInt8](repeating: 0, count: RouteSocket.largestBatch)

    init() throws(PlatformError) {
        descriptor = makeSocket(AF_NETLINK, Int32(SOCK_RAW.rawValue), protocol: NETLINK_ROUTE)
        guard descriptor >= 0 else { throw PlatformError("list the network interfaces", code: errno) }
    }

    func close() { EarshotLibC.close(descriptor) }

    /// Nil when the kernel could not be asked.
    func list<Header>(_ type: Int, _ header: Header) -> [Reply<Header>]? {
        ask(type, header, flags: NLM_F_DUMP, attributes: [])
    }

    /// The kernel answers within the calls, so nothing waits.
    func ask<Header>(_ type: Int, _ header: Header, flags: Int32, attributes: [UInt8]) -> [Reply<Header>]? {
        sequence &+= 1
        let (headSize, body) = (MemoryLayout<nlmsghdr>.size, bytes(of: header) + attributes)
        let head = nlmsghdr(
            nlmsg_len: UInt32(headSize + body.count), nlmsg_type: UInt16(type),
            nlmsg_flags: UInt16(NLM_F_REQUEST | flags), nlmsg_seq: sequence, nlmsg_pid: 0)
        guard send(descriptor, bytes(of: head) + body, Int(head.nlmsg_len), 0) >= 0 else { return nil }
        var replies: [Reply<Header>] = []
        while case let count = recv(descriptor, &buffer, Self.largestBatch, 0), count > 0 {
            var rest = buffer[..<count]
            while let head = rest.value(as: nlmsghdr.self), head.nlmsg_len >= headSize {
                let body = rest.prefix(Int(head.nlmsg_len)).dropFirst(headSize)
                rest = rest.dropFirst(aligned(Int(head.nlmsg_len)))
                guard head.nlmsg_seq == sequence else { continue }
                if head.nlmsg_type == NLMSG_DONE || head.nlmsg_type == NLMSG_ERROR {
                    return body.value(as: Int32.self) ?? 0 < 0 ? nil : replies
                }
                guard let header = body.value(as: Header.self) else { continue }
                let attributes = Attributes(body.dropFirst(aligned(MemoryLayout<Header>.size)))
                replies.append(Reply(header: header, attributes: attributes))
            }
        }
        return nil
    }

}

func bytes(of value: some BitwiseCopyable) -> [UInt8] { withUnsafeBytes(of: value) { Array($0) } }

private func aligned(_ length: Int) -> Int { (length + 3) & ~3 }

extension ArraySlice<UInt8> {
    fileprivate func value<Value: BitwiseCopyable>(as type: Value.Type) -> Value? {
        count >= MemoryLayout<Value>.size ? withUnsafeBytes { $0.loadUnaligned(as: type) } : nil
    }
}
