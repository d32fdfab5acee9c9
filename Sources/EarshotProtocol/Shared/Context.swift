/// What every part may use: the facts about this node, its clock, and its ways out. It holds no rule.
///
/// Only ``NodeCore`` changes the facts.
final class Context {
    let me: NamedNode
    let crypto: Crypto
    let startedAt: Instant
    let deadlines: Deadlines
    let outlet = Outlet()
    let operations: Operations
    let log = Log()

    var isSuspended = false
    /// A hidden node shows its key to nobody of its own accord.
    var isHidden = false
    /// What it announces in its hellos.
    var additions = Additions.known
    /// Set if it is a guest: what its ID follows from.
    var guestTag: RandomID?
    /// The port that it listens on over IP.
    var port: UInt16 = 0
    /// Where it tells others that it listens.
    var addresses: [Address] = []
    /// The interfaces on which a link-local address may lie.
    var zones: [String] = []
    /// The TXT record of each service that it advertises.
    var advertised: [String: [[UInt8]]] = [:]
    /// Everything that discovery sees.
    var sightings: [KeyID: [Sighting]] = [:]
    private var lastSerial = 0

    init(me: NamedNode, crypto: Crypto, now: Instant) {
        self.me = me
        self.crypto = crypto
        startedAt = now
        deadlines = Deadlines(now: now)
        operations = Operations(deadlines: deadlines, outlet: outlet)
    }

    var now: Instant { deadlines.now }

    func nextSerial() -> Int {
        lastSerial += 1
        return lastSerial
    }

    func signal(_ topic: Topic) { outlet.signal(topic) }

    /// Something has happened on a stream.
    func stir(_ handle: StreamHandle) { if handle.isTunnel { outlet.stir(handle) } else { signal(.stream(handle)) } }

    /// Of two nodes, the lower decides whatever they could otherwise decide differently.
    func isChooser(with peer: NodeID) -> Bool { me.id < peer }

    func discoveredAddresses(of node: NodeID) -> [Address] {
        sightings[node.key, default: []].filter { $0.node.id == node }.flatMap(\.addresses)
    }
}
