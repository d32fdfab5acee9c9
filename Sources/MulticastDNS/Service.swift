/// What to advertise.
package struct Service: Sendable, Hashable {
    /// Validated and lowercased: "earshot" stands for `_earshot._tcp.local.`.
    package var type: String
    package var port: UInt16
    /// TXT strings: each at most 255 bytes, and at most 1,300 in all.
    package var text: [[UInt8]]

    package init(type: String, port: UInt16, text: [[UInt8]]) {
        self.type = type
        self.port = port
        self.text = text
    }
}

/// An instance whose port, TXT strings and at least one address are known.
package struct ResolvedService: Sendable, Hashable {
    package var type: String
    /// The case-folded instance label, which identifies the instance within its type.
    package var label: [UInt8]
    package var port: UInt16
    package var text: [[UInt8]]
    /// Merged over links, in a stable order with IPv4 first.
    package var addresses: [ScopedAddress]

    package init(type: String, label: [UInt8], port: UInt16, text: [[UInt8]], addresses: [ScopedAddress]) {
        self.type = type
        self.label = label
        self.port = port
        self.text = text
        self.addresses = addresses
    }
}

/// An address and the link on which it was learned.
package struct ScopedAddress: Sendable, Hashable {
    package var address: HostAddress
    package var link: Int

    package init(address: HostAddress, link: Int) {
        self.address = address
        self.link = link
    }
}

package enum ServiceChange: Sendable, Hashable {
    /// The instance is new, or differs from its last report.
    case resolved(ResolvedService)
    case lost(type: String, label: [UInt8])
}
