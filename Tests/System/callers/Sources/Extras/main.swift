// One program for two products, since each program takes seconds to link.
import Earshot
import EarshotBluetooth
import EarshotTesting

let invited = try await withSimulation(seed: 1) { _ in
    let first = try await Node.start(service: "game", name: "A").openSession(admitting: .anyone)
    let second = try await Node.start(service: "game", name: "B").openSession(admitting: .anyone)
    return try await first.invite(second.node.link).name
}

// The test's host has no adapter, which must not keep a node from starting.
try await withNode(service: "game", name: "A", options: .init(transports: [.bluetooth])) { node in
    print("\(node.peer.name) invited \(invited). Bluetooth is optional.")
}
