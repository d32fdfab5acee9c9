import Earshot
import EarshotTesting
import Testing

@Suite struct LoggingTests {
    @Test func aFailedDialNamesTheAddressAndTheCause() async throws {
        try await withSimulation { simulation in
            let log = Logbook()
            let (caller, other) = (try await Device("A", options: log.options(level: .debug)), try await Device("B"))
            simulation.host(of: other).isCutOff = true
            await expectError(.unreachable) { try await caller.invite(other) }
            await caller.node.shutdown()
            let story = log.records.drop { $0.message != "dialling" }
            #expect(
                story.map(\.message) == [
                    "dialling", "connecting", "connection ended", "dial failed", "invitation failed",
                ])
            #expect(story.first?.metadata["peer"] == other.peer.id.short)
            let failure = try #require(story.first { $0.message == "dial failed" }).metadata
            #expect(
                failure["address"]?.hasSuffix(":\(other.node.port)") == true && failure["why"] == "it does not answer")
        }
    }

    @Test func aReconnectionTellsWhyAndForHowLong() async throws {
        try await withSimulation { simulation in
            let log = Logbook()
            let (first, second) = (try await Device("A", options: log.options(level: .info)), try await Device("B"))
            try await first.invite(second)
            simulation.host(of: second).isCutOff = true
            await first.wait(until: second, is: .interrupted)
            simulation.host(of: second).isCutOff = false
            await first.wait(until: second, is: .connected)
            await first.node.shutdown()
            #expect(log.messages == ["member joined", "link interrupted", "link resumed", "member left"])
            #expect(
                log.records[1].metadata["why"] == "nothing has come for 5 s" && log.records[2].metadata["after"] != nil)
        }
    }

    @Test func noSecretIsLoggedAndAPeersWordsStayInTheirField() async throws {
        try await withSimulation { _ in
            let (log, key) = (Logbook(), GroupKey())
            let first = try await Device("A", admitting: .groupKey(key), options: log.options(level: .trace))
            let second = try await Device("B\u{1B}[2J\n\" why=\"x", admitting: .groupKey(key))
            try await second.session.invite(first.node.link, context: Array("hunter2".utf8))
            await first.waitForMembers(1)
            for device in [first, second] { try await device.session.send("hunter2") }
            try await second.session.leave(reason: "bye\r\nforged")
            await first.node.shutdown()
            let text = log.records.map(\.description).joined(separator: "|")
            #expect(text.contains("type=keyProof") && text.contains(#"peer="B\\u{1B}[2J\\n\" why=\"x ("#))
            for secret in ["hunter2", String(key.text.suffix(40).prefix(16)), "\(first.peer.id)", "\(second.peer.id)"] {
                #expect(!text.contains(secret))
            }
            #expect(!text.unicodeScalars.contains { $0.properties.generalCategory == .control })
        }
    }
}
