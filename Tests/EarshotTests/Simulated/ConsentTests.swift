import Earshot
import EarshotTesting
import Testing

/// An introduction is not consent.
@Suite struct ConsentTests {
    private static let wary: [Admission] = [
        .invited, .asking, .asking { $0.peer.name == "Friend" }, .pairedOrAsking { $0.peer.name == "Friend" },
    ]

    @Test(arguments: wary.indices, 1...2 as ClosedRange<UInt64>)
    func aFriendsFriendStaysOut(policy: Int, seed: UInt64) async throws {
        try await withSimulation(seed: seed) { simulation in
            let (friend, colleague) = (try await Device("Friend"), try await Device("Colleague"))
            try await friend.invite(colleague)
            let wary = try await Device("Wary", admitting: Self.wary[policy])
            try await wary.invite(friend)
            try await simulation.pass(.seconds(300))
            #expect(wary.memberNames == ["Friend"] && colleague.memberNames == ["Friend"])
        }
    }

    @Test(arguments: 1...6 as ClosedRange<UInt64>)
    func peopleWhoTakeTheirTimeAreEachAskedOnce(seed: UInt64) async throws {
        try await withSimulation(seed: seed) { simulation in
            let questions = Tally<String>()
            var devices: [Device] = []
            for (name, seconds) in [("Quick", 1), ("Slow", 20)] {
                let admission = Admission.asking(includingIntroduced: true) { invitation in
                    await questions.add("\(name) about \(invitation.peer.name)")
                    return (try? await simulation.pass(.seconds(seconds))) != nil
                }
                devices.append(try await Device(name, admitting: admission))
            }
            let hub = try await Device("Hub")
            for device in devices { try await device.invite(hub) }
            for device in devices { await device.waitForMembers(2) }
            #expect(await questions.elements.sorted() == ["Quick about Slow", "Slow about Quick"])
        }
    }
}
