import Earshot
import Testing

@testable import EarshotBluetooth

/// What a member cannot make this device do. Nothing here reaches NetworkManager.
@Suite(.timeLimit(.minutes(10))) struct ConsentTests {
    /// Runs `body` with a session, and a member of it on loopback that would agree to anything.
    private func withWillingMember(_ body: (Session, Peer) async throws -> Void) async throws {
        let options = Node.Options(home: .ephemeral, interfaces: ["lo"])
        try await withNode(service: "test", name: "Asker", options: options) { asker in
            try await withNode(service: "test", name: "Member", options: options) { member in
                let session = try asker.openSession(admitting: .anyone)
                let wifi = DirectWiFi(
                    session: try member.openSession(admitting: .anyone), agreeing: { _ in true },
                    onProblem: { Issue.record($0) }, checkDevice: {})
                try await body(session, session.invite(member.link))
                await wifi.close()
            }
        }
    }

    private func expectDeclined(_ step: MoveRequest.Step) async throws {
        try await withWillingMember { session, member in
            let error = await #expect(throws: EarshotError.self) {
                try await session.ask(step, of: member, timeout: .seconds(30))
            }
            #expect(error?.code == .declined)
        }
    }

    @Test func aMemberThatIsReachedOverANetworkIsDeclined() async throws { try await expectDeclined(.propose) }

    @Test func nothingIsJoinedBeforeAgreeing() async throws {
        // Not one of ours, so that a second check stands between a failure of this one and the real Wi-Fi.
        try await expectDeclined(.join(network: WiFiNetwork(name: "Office", key: "password")))
    }
}
