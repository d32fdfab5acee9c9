import Earshot
import EarshotTesting
import Testing

/// Groups beyond the size at which every link is told to everyone.
@Suite struct LargeGroupTests {
    private static func group(of size: Int, admitting admission: Admission = .anyone, usesRelays: Bool = true)
        async throws -> [Device]
    {
        var devices = [try await Device("0", .init(memberLimit: 300))]
        for number in 1..<size {
            devices.append(
                try await Device("\(number)", admitting: admission, .init(memberLimit: 300), usesRelays: usesRelays))
            try await devices[number].invite(devices[0])
        }
        for device in devices { await device.waitForMembers(size - 1) }
        return devices
    }

    @Test func twoGroupsBecomeOneThroughOneLinkOnIntroductionsAlone() async throws {
        try await withSimulation { simulation in
            let first = try await Self.group(of: 12, admitting: .invited.trustingIntroductions)
            let second = try await Self.group(of: 12, admitting: .invited.trustingIntroductions)
            let start = simulation.clock.now
            try await first[5].invite(second[0])
            for device in first + second { await device.waitForMembers(23) }
            #expect(simulation.clock.now.offset - start.offset < .seconds(5))
        }
    }

    @Test func membersThatLostEachOtherMeetAgainLongAfterTheFounderHasGone() async throws {
        try await withSimulation { simulation in
            let devices = try await Self.group(of: 14, admitting: .invited.trustingIntroductions, usesRelays: false)
            defer { extendLifetime(devices) }
            try await devices[0].session.leave()
            try await simulation.pass(.seconds(60))
            simulation.partition([simulation.host(of: devices[12])], from: [simulation.host(of: devices[13])])
            await devices[13].waitForMembers(11)
            simulation.endPartitions()
            await devices[13].waitForMembers(12)
        }
    }

    @Test func aMemberThatWasDisconnectedIsNotBroughtBackByTheDigest() async throws {
        try await withSimulation { simulation in
            let devices = try await Self.group(of: 14)
            try await simulation.pass(.seconds(5))
            devices[12].session.disconnect(devices[13].peer)
            try await simulation.pass(.seconds(30))
            #expect(devices.map(\.memberNames.count) == Array(repeating: 13, count: 12) + [12, 12])
        }
    }

    @Test(arguments: [3, 12]) func aNewcomerCanWaitForTheGroupAndLearnsWhoIsMissing(size: Int) async throws {
        try await withSimulation { simulation in
            let (devices, newcomer) = (try await Self.group(of: size), try await Device("Newcomer", usesRelays: false))
            simulation.partition([simulation.host(of: newcomer)], from: [simulation.host(of: devices[2])])
            try await newcomer.invite(devices[1])
            #expect(try await newcomer.session.waitForGroup() == [devices[2].peer])
            #expect(newcomer.memberNames.count == size - 1)
        }
    }
}
