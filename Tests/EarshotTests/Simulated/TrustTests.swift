import Earshot
import EarshotTesting
import Testing

@Suite struct TrustTests {
    @Test func pairingShowsEqualDigitsAndBothRemember() async throws {
        try await withSimulation { _ in
            let (first, second) = (try await Device("A", admitting: .paired), try await Device("B", admitting: .paired))
            await expectError(.notPaired) { try await first.invite(second) }
            await expectError(.notListening) { try await first.node.pair(with: second.node.link) { _ in true } }
            let digits = try await pair(first, with: second)
            #expect(digits[0] == digits[1] && digits[0].count == 6 && digits[0].allSatisfy(\.isNumber))
            #expect(first.node.pairedDevices.current.map(\.name) == ["B"] && second.node.isPaired(first.peer.id))
            #expect(try await first.invite(second) == second.peer)
        }
    }

    @Test(arguments: [true, false])
    func oneNoLeavesBothUnpairedAndCancelsTheOtherPrompt(diallerRejects: Bool) async throws {
        try await withSimulation { simulation in
            let (first, second) = (try await Device("A"), try await Device("B"))
            let hesitate: Node.PairingConfirmation = { _ in (try? await simulation.pass(.seconds(100))) != nil }
            let reject: Node.PairingConfirmation = { _ in false }
            let listening = simulation.task {
                try await second.node.acceptPairing(confirming: diallerRejects ? hesitate : reject)
            }
            await expectError(.declined) {
                try await first.node.pair(with: second.node.link, confirming: diallerRejects ? reject : hesitate)
            }
            await expectError(.declined) { _ = try await listening.value }
            #expect(first.node.pairedDevices.current.isEmpty && second.node.pairedDevices.current.isEmpty)
            #expect(simulation.clock.now.offset < .seconds(1))
        }
    }

    @Test func pairingClosesAfterFiveFailuresWhoeverMadeThem() async throws {
        try await withSimulation { simulation in
            let target = try await Device("Target")
            for _ in 0..<5 {
                let listening = simulation.task { try await target.node.acceptPairing { _ in false } }
                await expectError(.declined) {
                    try await Device("Guesser").node.pair(with: target.node.link) { _ in true }
                }
                _ = await listening.result
            }
            await expectError(.tooManyAttempts) { try await target.node.acceptPairing { _ in true } }
            try await simulation.pass(.seconds(600))
            #expect(try await pair(Device("Honest"), with: target).count == 2)
        }
    }

    @Test func aStrangerWithAPairedNameIsNeitherInvitedNorLetInNorIntroduced() async throws {
        try await withSimulation { simulation in
            let home = try await Device("Home", admitting: .paired)
            let (friend, impostor) = (try await Device("Friend"), try await Device("Friend"))
            try await home.node.trust(PairedDevice(id: friend.peer.id, name: "Friend"))
            for device in [home, friend, impostor] { try await device.session.joinNearby() }
            try await simulation.pass(.seconds(120))
            #expect(home.session.members.current == [friend.peer] && !home.node.isPaired(impostor.peer.id))
            #expect(try await impostor.history().sorted() == ["Friend joined", "Home notPaired"])
        }
    }

    @Test func aRunningSessionFollowsTheTrustStoreBothWays() async throws {
        try await withSimulation { _ in
            let store = MemoryTrustStore()
            let node = try await Node.start(service: "test", name: "Home", options: .init(trustStore: store))
            let session = try node.openSession(admitting: .paired)
            let friend = try await Device("Friend")
            for session in [session, friend.session] { try await session.joinNearby() }
            #expect(try await friend.next(1) == ["Home notPaired"])
            try await store.add(PairedDevice(id: friend.peer.id, name: ""))
            #expect(try await friend.next(1) == ["Home joined"])
            #expect(await node.pairedDevices.contains { $0.first?.name == "Friend" && $0.first?.addresses.count == 1 })
            try await store.remove(friend.peer.id)
            #expect(try await friend.next(1) == ["Home forgotten"])
        }
    }

    @Test func pairedDevicesMeetAtTheirLastAddressesWithNoMulticast() async throws {
        try await withSimulation { simulation in
            simulation.dropsMulticast = true
            let machines = [simulation.makeHost(), simulation.makeHost()]
            func start(_ index: Int) async throws -> Device {
                try await machines[index].run { try await Device("D\(index)", admitting: .paired, home: .standard) }
            }
            let before = (try await start(0), try await start(1))
            _ = try await pair(before.0, with: before.1)
            // The first process stays and keeps the port that was remembered, but takes no invitations.
            try await before.1.session.leave()
            await before.0.node.shutdown()
            let after = (try await start(0), try await start(1))
            try after.1.node.advertise()
            try await after.0.session.joinNearby()
            #expect(try await after.0.session.firstMember() == after.1.peer)
        }
    }

    @Test func aGroupKeyAdmitsItsHoldersAndNobodyElse() async throws {
        try await withSimulation { simulation in
            let key = GroupKey()
            let first = try await Device("A", admitting: .groupKey(key))
            let second = try await Device("B", admitting: .groupKey(GroupKey(text: key.text)))
            let (other, open) = (
                try await Device("Other", admitting: .groupKey(GroupKey())),
                try await Device("Open", admitting: .asking)
            )
            for outsider in [other, open] {
                await expectError(.wrongKey) { try await outsider.invite(first) }
                await expectError(.wrongKey) { try await first.invite(outsider) }
            }
            #expect(open.node.pendingInvitations.current.isEmpty)
            for device in [first, second, other] { try await device.session.joinNearby() }
            try await simulation.pass(.seconds(60))
            #expect(first.memberNames == ["B"] && other.memberNames.isEmpty)
        }
    }
}

/// Pairs two devices, and gives the digits that each showed.
func pair(_ dialler: Device, with listener: Device, through destination: (any Dialable)? = nil) async throws -> [String]
{
    let digits = Tally<String>()
    let confirm: Node.PairingConfirmation = { code in
        await digits.add(code.digits)
        return true
    }
    async let accepted = listener.node.acceptPairing(confirming: confirm)
    while true {
        // On real threads, the listener may not have opened pairing yet.
        do {
            try await dialler.node.pair(
                with: destination?.destination ?? listener.node.link.destination, confirming: confirm)
        } catch EarshotError.Code.notListening { continue }
        _ = try await accepted
        return await digits.elements
    }
}
