import Earshot
import EarshotTesting
import Observation
import Testing

@testable import Fleet

extension Simulation {
    fileprivate func switchOn(_ name: String, at host: SimulatedHost) {
        task { try await host.run { try await Node.start(service: "fleet", name: name) }.withFleet(runBoard) }
    }
}

extension Dashboard {
    /// Fails by the simulation's time limit if they never come.
    fileprivate func shows(_ expected: String...) async {
        for await now in Observations({ self.lines }) where now == expected { return }
    }
}

@Test func theDashboardFollowsCamerasThroughACommandACutAndARestart() async throws {
    try await withSimulation(timeLimit: .seconds(120)) { simulation in
        let (door, yard) = (simulation.makeHost(), simulation.makeHost())
        simulation.switchOn("door", at: door)
        simulation.switchOn("yard", at: yard)
        let node = try await Node.start(service: "fleet", name: "dashboard")
        // The yard is out of the dashboard's reach, and is seen through the door.
        simulation.partition([yard], from: [simulation.host(of: node)])
        try await node.withFleet { session in
            let dashboard = await Dashboard(session)
            async let _ = dashboard.watch()
            await dashboard.shows("door: exposure 50, brightness 50", "yard: exposure 50, brightness 50")

            try await dashboard.setExposure(of: "yard", to: 200)
            await #expect(throws: SetExposure.Failure()) { try await dashboard.setExposure(of: "door", to: 300) }
            await dashboard.shows("door: exposure 50, brightness 50", "yard: exposure 200, brightness 200")

            yard.killNodes()
            await dashboard.shows("door: exposure 50, brightness 50", "yard: exposure 200, out of reach")
            simulation.switchOn("yard", at: yard)
            await dashboard.shows("door: exposure 50, brightness 50", "yard: exposure 50, brightness 50")
        }
    }
}
