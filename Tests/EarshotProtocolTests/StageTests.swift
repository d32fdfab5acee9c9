import Testing

@testable import EarshotProtocol

/// Every frame type in every stage of a connection.
@Suite struct StageTests {
    @Test func everyStageHasAScene() {
        #expect(Set(Scene.allCases.compactMap { $0.enter().stage }) == Set(Stage.allCases))
    }

    @Test(arguments: Scene.allCases)
    func aFrameIsInTurnOrAViolation(scene: Scene) {
        let rules = scene.rules(in: scene.enter().stage)
        for type in FrameType.allCases {
            let puppet = scene.enter()
            let expected = rules[type] ?? puppet.reactionToViolation
            #expect(puppet.reaction(to: puppet.frame(type)) == expected, "\(type)")
            let messages = puppet.events().count { if case .message = $0 { true } else { false } }
            #expect(messages == (type == .message && rules[type] != nil ? 1 : 0), "\(type)")
        }
    }

    @Test(arguments: Scene.allCases)
    func anUnknownFrameIsSkippedOnlyWhereItMayBe(scene: Scene) {
        let takesSequenced = scene.rules(in: scene.enter().stage)[.data] != nil
        for (code, isSkipped) in [(0x3F, false), (0x7F, false), (0x80, true), (0xC0, takesSequenced)] {
            let puppet = scene.enter()
            let skipping = puppet.stage.map { $0 == .closing ? Scene.Reaction.ends() : .goesOn($0) }
            let expected = isSkipped ? skipping : puppet.reactionToViolation
            #expect(puppet.reaction(to: .unknown(type: UInt8(code))) == expected, "\(code)")
        }
    }
}

extension Puppet {
    fileprivate var reactionToViolation: Scene.Reaction {
        switch stage {
        case .securing, .greeting, .closing: .ends()
        case .linked: .saysGoodbye(.protocolViolation)
        default: .refuses(.protocolViolation)
        }
    }

    fileprivate func reaction(to frame: Frame) -> Scene.Reaction {
        let replies = send(frame)
        // An acknowledgement travels with any sequenced frame.
        let hasSequenced = replies.contains { $0.encoded[0] & FrameType.sequencedBit != 0 }
        let types = replies.compactMap { FrameType(rawValue: $0.encoded[0]) }.filter {
            $0 != .acknowledge || !hasSequenced
        }
        if let stage, stage != .closing { return .goesOn(stage, saying: types) }
        switch replies.count == 1 ? replies[0] : nil {
        case .refuse(let reason, _): return .refuses(reason)
        case .goodbye(let reason, _, _): return .saysGoodbye(reason)
        default: return .ends(saying: types)
        }
    }
}
