/// Makes a node's radio.
package protocol RadioSource: Sendable {
    /// Call it on the loop. It returns at once, with or without hardware; nil if this platform cannot have such a radio.
    /// The delegate is called on the loop too, never from within one of the radio's methods.
    func openRadio(on platform: any Platform, delegate: any RadioDelegate) -> (any Radio)?
}

/// Finds and reaches nodes with no IP network, as Bluetooth LE does. Use it on the loop only.
///
/// It listens whenever it works. What it is asked for holds until it is changed, also while it does not work.
package protocol Radio: ByteStreams {
    /// Shows where this node listens, with a token that changes whenever what it would say of itself does. Nil hides it.
    func advertise(token: UInt32?)
    func scan(_ isOn: Bool)
    /// Closes everything. No event follows.
    func close()
}

package protocol RadioDelegate: AnyObject {
    /// Comes once when the state is first known, and then at each change.
    func radioChanged(to state: RadioState)
    /// All that are in sight, at each change.
    func radioSaw(_ beacons: [Beacon])
    func stream(_ id: Int, did event: StreamEvent)
}

package enum RadioState: Equatable, Sendable {
    case listening(host: String, port: UInt16)
    /// Why not, and what to do, in a sentence or two for a person.
    case unavailable(String)
}

/// An advertisement: only what it takes to dial.
package struct Beacon: Hashable, Sendable {
    /// `ble-`, twelve hex digits, a hyphen and a letter.
    package var host: String
    package var port: UInt16
    package var token: UInt32

    package init(host: String, port: UInt16, token: UInt32) {
        self.host = host
        self.port = port
        self.token = token
    }
}
