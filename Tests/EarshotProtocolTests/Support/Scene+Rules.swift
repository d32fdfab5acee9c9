@testable import EarshotProtocol

extension Scene {
    /// What becomes of a connection, and what the core says on it.
    enum Reaction: Equatable {
        case goesOn(Stage, saying: [FrameType] = [])
        case ends(saying: [FrameType] = [])
        case refuses(Reason)
        case saysGoodbye(Reason)
    }

    /// The frames that are in turn, as `docs/protocol.md` has them. Any other is a violation.
    func rules(in stage: Stage?) -> [FrameType: Reaction] {
        guard let stage, stage != .closing else { return [:] }
        // An optional frame that is not sequenced is skipped wherever it means nothing.
        return ownRules.merging([.report: .goesOn(stage)]) { first, _ in first }
    }

    private var ownRules: [FrameType: Reaction] {
        switch self {
        case .securing, .closing: [:]
        case .greeting: [.hello: .goesOn(.awaitingRequest, saying: [.hello])]
        case .greetingAsDialler: [.hello: .goesOn(.inviting, saying: [.invite])]
        default: rulesAfterHello.merging([.refuse: .ends()]) { first, _ in first }
        }
    }

    private var rulesAfterHello: [FrameType: Reaction] {
        let attaches = Reaction.goesOn(.linked, saying: [.attach, .acknowledge])
        let answersGoodbye = Reaction.saysGoodbye(.other)
        func onLink(taking types: [FrameType], _ others: [FrameType: Reaction] = [:]) -> [FrameType: Reaction] {
            var rules = others
            for type in types + [.acknowledge, .datagram, .packetsArrive] { rules[type] = .goesOn(.linked) }
            (rules[.goodbye], rules[.pause]) = (answersGoodbye, .ends())
            return rules
        }
        switch self {
        case .awaitingRequest:
            return [
                .keyProof: .refuses(.wrongKey), .invite: .goesOn(.agreed, saying: [.accept]),
                .resume: .refuses(.unknownLink), .ping: .goesOn(.answeringPings, saying: [.pong]),
                .pairCommit: .refuses(.notPairing), .describe: .ends(saying: [.description]),
            ]
        case .awaitingRequestWithKey: return [.invite: .goesOn(.agreed, saying: [.accept])]
        case .proving: return [.keyProof: .goesOn(.inviting, saying: [.invite])]
        case .inviting: return [.accept: .goesOn(.agreed)]
        case .agreedAsChooser: return [.ready: .goesOn(.linked, saying: [.join])]
        case .agreedAndReady: return [.join: .goesOn(.linked)]
        case .atLastCheck: return [.ready: .goesOn(.agreed)]
        case .resumingAsChooser: return [.resume: attaches, .goodbye: answersGoodbye]
        case .resumingAsOther: return [.resume: .goesOn(.resuming), .attach: attaches, .goodbye: answersGoodbye]
        case .rejoining: return [.resume: .goesOn(.resuming), .goodbye: .ends()]
        case .linkedBeforeReplay: return onLink(taking: [.attach])
        case .linked, .linkedAsOther:
            return onLink(
                taking: [
                    .message, .messageStart, .grant, .release, .addresses, .introduce, .withdraw, .data, .end, .credit,
                    .close, .bulk, .verdict, .filter, .roster, .known, .seek, .reach,
                ], [.reserve: .goesOn(.linked, saying: [.grant]), .open: .goesOn(.linked, saying: [.close])])
        case .linkedInBulk:
            return onLink(
                taking: [.data, .end, .credit, .close, .verdict, .filter, .roster, .known, .seek, .reach],
                [.open: .goesOn(.linked, saying: [.close])])
        case .probingWithPing: return [.pong: .goesOn(.probing)]
        case .answeringPings: return [.ping: .goesOn(.answeringPings, saying: [.pong])]
        case .awaitingDescription: return [.description: .ends()]
        case .pairingBeforeNonce: return [.pairNonce: .goesOn(.pairing, saying: [.pairReveal])]
        case .pairingBeforeReveal: return [.pairReveal: .goesOn(.pairing)]
        case .pairingBeforeConfirm: return [.pairConfirm: .goesOn(.pairing)]
        case .securing, .greeting, .greetingAsDialler, .awaitingIntroduction, .deciding, .probing, .closing: return [:]
        }
    }
}
