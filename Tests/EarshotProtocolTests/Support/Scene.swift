@testable import EarshotProtocol

/// A way to bring a puppet's connection into one of its stages. Stages whose rules depend on a role have one for each.
///
/// Add new ones at the end: the fuzzer's finds name them by number.
enum Scene: CaseIterable {
    case securing, greeting, greetingAsDialler, awaitingRequest, awaitingRequestWithKey, proving, inviting
    case awaitingIntroduction, deciding, agreedAsChooser, agreedAndReady, atLastCheck
    case resumingAsChooser, resumingAsOther, linkedBeforeReplay, linked, linkedAsOther, linkedInBulk
    case probing, probingWithPing, answeringPings, awaitingDescription
    case pairingBeforeNonce, pairingBeforeReveal, pairingBeforeConfirm, closing, rejoining

    static let groupKey = [UInt8](1...32)
    static let nonce = [UInt8](33...64)
    static let bulkLink = RandomID(high: 6, low: 6)

    /// Whether nobody may join until the app says so.
    var needsConsent: Bool { if case .asking = policy { true } else { false } }

    private var policy: Policy {
        switch self {
        case .awaitingRequestWithKey, .proving: .groupKey(Self.groupKey)
        case .securing, .greeting, .awaitingIntroduction, .deciding, .answeringPings, .pairingBeforeReveal,
            .pairingBeforeConfirm:
            .asking(includingIntroduced: false)
        default: .anyone
        }
    }

    func enter() -> Puppet {
        let coreChooses = ![.agreedAndReady, .resumingAsOther, .linkedAsOther, .rejoining].contains(self)
        let puppet = Puppet(policy, coreChooses: coreChooses) {
            $0.checksMembers = self == .atLastCheck
            // Short, so that waiting it out takes few timers.
            $0.gracePeriod = .seconds(8)
        }
        puppet.core.setAdvertised(["test": [[1]]])
        lead(puppet)
        // What the core has said on the way is not an answer to what comes next.
        puppet.send()
        _ = puppet.events()
        return puppet
    }

    private func lead(_ puppet: Puppet) {
        let (core, timeout) = (puppet.core, Duration.seconds(30))
        let address = Address(host: "puppet", port: 1)
        let target = Target(key: puppet.key, addresses: [address])
        func say(_ types: FrameType...) { for type in types { puppet.send(puppet.frame(type)) } }
        switch self {
        case .securing:
            puppet.knock()
        case .greeting, .awaitingRequest:
            puppet.connect(greeting: self != .greeting)
        case .greetingAsDialler, .proving, .inviting:
            _ = core.invite(target, expecting: nil, to: puppet.session, service: nil, context: [], timeout: timeout)
            puppet.answer(greeting: self != .greetingAsDialler)
        case .awaitingRequestWithKey:
            puppet.connect()
            say(.keyProof)
        case .awaitingIntroduction:
            var invite = Puppet.invite
            invite.introducedTo = puppet.session
            puppet.connect().send(.invite(invite))
        case .deciding, .agreedAsChooser, .agreedAndReady, .atLastCheck:
            puppet.connect().send(.invite(Puppet.invite))
        case .resumingAsChooser:
            core.closed(puppet.join().connection, fault: nil)
            puppet.pass(Timing.redialHandicap)
            puppet.answer()
        case .resumingAsOther, .linkedBeforeReplay:
            puppet.join().connect()
            say(.resume)
        case .linked, .linkedAsOther:
            _ = puppet.join()
        case .linkedInBulk:
            puppet.join().send(.bulk(link: Self.bulkLink))
            puppet.connect().send(.resume(link: Self.bulkLink, received: 0), .attach(number: 1, position: 0))
        case .probing, .probingWithPing:
            _ = core.probe(target, expecting: nil, service: "test", timeout: timeout)
            puppet.answer()
            if self == .probingWithPing { puppet.lastPing = core.ping(over: puppet.connection, timeout: timeout) }
        case .answeringPings:
            puppet.connect().send(.ping(1))
        case .awaitingDescription:
            core.setBeacons([(address, 1)], services: ["test"])
            puppet.pass(.zero)
            puppet.answer()
        case .pairingBeforeNonce:
            _ = core.pair(with: target, expecting: nil, service: "test", timeout: timeout)
            puppet.answer()
        case .pairingBeforeReveal, .pairingBeforeConfirm:
            _ = core.awaitPairing()
            puppet.connect()
            say(.pairCommit)
            if self == .pairingBeforeConfirm { say(.pairReveal) }
        case .rejoining:
            puppet.connect().send(.invite(Puppet.invite))
            core.closed(puppet.connection, fault: nil)
            puppet.pass(.zero)
            puppet.answer()
        case .closing:
            puppet.connect().send(.pause)
        }
    }
}

extension Puppet {
    /// A frame whose numbers and proofs are right for this connection, so that only its type can be out of turn.
    func frame(_ type: FrameType) -> Frame {
        let link = core.router.channels[connection]
        let coreChooses = core.me.id.key < key
        switch type {
        case .hello:
            return .hello(Self.hello)
        case .keyProof:
            return .keyProof(
                core.crypto.groupProof(key: Scene.groupKey, exporter: Self.exporter, byDialler: !connection.isOutgoing))
        case .invite:
            return .invite(Self.invite)
        case .resume:
            return .resume(link: link?.id ?? Self.invite.link, received: 0)
        case .attach:
            return .attach(number: (link?.route.connectionNumber ?? 0) &+ (coreChooses ? 0 : 1), position: 0)
        case .acknowledge:
            return .acknowledge(.init())
        case .pong:
            return .pong(UInt64(lastPing?.serial ?? 0))
        case .pairCommit:
            return .pairCommit(
                core.crypto.sha256(Array("earshot pairing commitment".utf8) + Self.exporter + Scene.nonce))
        case .pairReveal:
            return .pairReveal(Scene.nonce)
        case .open:
            let kind: StreamKind = link?.parent == nil ? .bytes : .files
            return .open(stream: coreChooses ? 3 : 2, kind: kind.rawValue, name: "s", header: [])
        default:
            return Self.samples[type.rawValue]!
        }
    }

    private static let samples = Dictionary(uniqueKeysWithValues: Frame.samples.map { ($0.encoded[0], $0) })
}
