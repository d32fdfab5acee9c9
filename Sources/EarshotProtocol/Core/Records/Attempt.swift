/// One try at reaching a peer and getting an answer, over as many connections as it has addresses.
final class Attempt {
    enum Goal {
        case invite(Offer)
        case resume(Link)
        case rejoin(LinkID)
        case probe
        case pair
        case describe(Beacon.Key, token: UInt32)
    }

    let serial: Int
    let goal: Goal
    let target: Target
    let service: String
    let operation: OperationID?
    let startedAt: Instant
    var deadline: Instant?
    var race: AddressRace
    var wasAnswered = false
    var winner: ConnectionID?
    var segmentSize: Int?
    /// Whom the app meant, and then whom the handshake proved.
    var peer: NamedNode?

    init(
        serial: Int, goal: Goal, target: Target, service: String, operation: OperationID?, now: Instant,
        zones: [String]
    ) {
        self.serial = serial
        self.goal = goal
        self.target = target
        self.service = service
        self.operation = operation
        startedAt = now
        race = AddressRace(target.addresses.flatMap { $0.scoped(to: zones) }, now: now)
    }

    var offer: Offer? { if case .invite(let offer) = goal { offer } else { nil } }
    /// The key that we mean, or else the one that has answered.
    var key: KeyID? { target.key ?? peer?.id.key }
    var beacon: Beacon.Key? { if case .describe(let key, _) = goal { key } else { nil } }
    var cutJoining: LinkID? { if case .rejoin(let link) = goal { link } else { nil } }
    var link: Link? { if case .resume(let link) = goal { link } else { nil } }
}
