/// A domain name, which compares without regard to ASCII case (RFC 6762, 16).
struct Name: Hashable, Comparable {
    /// Labels, each after its length, without the root's zero.
    let spelling: [UInt8]
    private let folded: [UInt8]

    static let local = Name(spelling: []).child("local")
    static let serviceTypes = local.child("_udp").child("_dns-sd").child("_services")

    /// - Parameter spelling: Well-formed labels. Lengths are below 64, so folding leaves them alone.
    init(spelling: [UInt8]) {
        self.spelling = spelling
        var folded = spelling
        var index = 0
        while index < folded.count {
            if folded[index] &- UInt8(ascii: "A") < 26 { folded[index] |= 0x20 }
            index += 1
        }
        self.folded = folded
    }

    init(serviceType: String) {
        self = Name.local.child("_tcp").child("_" + serviceType)
    }

    func child(_ label: some Collection<UInt8>) -> Name {
        let label = label.prefix(Limits.labelBytes)
        return label.isEmpty ? self : Name(spelling: [UInt8(label.count)] + label + spelling)
    }

    func child(_ label: String) -> Name {
        child(label.utf8)
    }

    /// Case-folded.
    var firstLabel: [UInt8] {
        Array(folded.dropFirst().prefix(Int(folded.first ?? 0)))
    }

    func isChild(of parent: Name) -> Bool {
        guard let length = folded.first, folded.count == 1 + Int(length) + parent.folded.count else { return false }
        return folded[(1 + Int(length))...].elementsEqual(parent.folded)
    }

    static func == (left: Name, right: Name) -> Bool {
        left.folded == right.folded
    }

    static func < (left: Name, right: Name) -> Bool {
        left.folded.lexicographicallyPrecedes(right.folded)
    }

    func hash(into hasher: inout Hasher) {
        // In one piece: an array is hashed element by element.
        folded.withUnsafeBytes { hasher.combine(bytes: $0) }
    }
}
