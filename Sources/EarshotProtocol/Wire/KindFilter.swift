/// The kinds of message that a receiver has room for. Text and bytes have no kind, so no list names them.
struct KindFilter: Equatable {
    static let all = KindFilter(isAllowList: false, kinds: [])
    /// So many of the longest fit one frame.
    static let mostKinds = 255

    /// Whether only these kinds may be sent, or all but these.
    let isAllowList: Bool
    let kinds: [String]

    init(isAllowList: Bool, kinds: [String]) {
        self.isAllowList = isAllowList
        self.kinds = Array(kinds.prefix(Self.mostKinds))
    }

    @inline(__always)
    func allows(_ format: PayloadFormat) -> Bool { kinds.isEmpty ? !isAllowList : allows(kind: format.kind) }

    func allows(kind: String?) -> Bool { (kind.map(kinds.contains) ?? false) == isAllowList }
}
