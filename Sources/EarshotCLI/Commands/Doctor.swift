import Earshot
import EarshotApp

enum Doctor: Command {
    static let syntax = Syntax(
        name: "doctor", operands: "[ADDRESS|LINK…]", operandCount: 0...Int.max,
        summary: "Say why devices are not seen or not reached",
        details: "Give the HOST:PORT or the earshot:// link of a device that is missing, and it is tried too.")

    static func run(_ context: Context) async throws {
        let others = try context.arguments.operands.map { text in
            guard let other = try PeerFinder.direct(text) else {
                throw CommandError.usage(
                    "\"\(text.escapedForDisplay)\" is neither HOST:PORT nor an earshot:// link. Devices that are seen or paired need no naming."
                )
            }
            return other
        }
        let output = context.output
        try await context.withNode(listens: false) { node in
            output.notice("Listening to the network…")
            let diagnosis = try await node.diagnose(alsoTrying: others)
            if !output.isJSON { output.print("Interfaces") }
            for interface in diagnosis.interfaces {
                show(interface, diagnosis.multicast.first { $0.interface == interface.name }, output)
            }
            show(diagnosis.bluetooth, output)
            if !output.isJSON { output.print("\nDevices\(diagnosis.devices.isEmpty ? "\n  none" : "")") }
            for device in diagnosis.devices { show(device, output) }
            output.result(
                "diagnosis",
                [
                    "cause": .string(diagnosis.cause.rawValue), "explanation": .string(diagnosis.explanation),
                    "advice": .string(diagnosis.advice),
                ],
                text: "\n\(diagnosis.explanation)\nNext: \(diagnosis.advice)")
        }
    }

    private static func show(_ interface: InterfaceStatus, _ multicast: Diagnosis.Multicast?, _ output: Output) {
        let use = interface.reasonSkipped.map { "skipped: \($0)" } ?? "used: \(interface.hosts.joined(separator: ", "))"
        var lines = ["  \(interface.name.escapedForDisplay.padded(to: 10)) \(use)"]
        if let multicast {
            let sending = multicast.sendingProblem.map { "not sent (\($0))" } ?? "sent"
            let others =
                interface.isLoopback ? "" : ", \(multicast.hearsOthers ? "heard" : "not heard") from other devices"
            lines.append(
                "multicast: \(sending), \(multicast.hearsItself ? "heard" : "not heard") from this device\(others)")
            let responders = multicast.responders + (multicast.hasLocalResponder ? ["a program on this device"] : [])
            lines.append("answering mDNS: \(responders.isEmpty ? "nobody" : responders.joined(separator: ", "))")
        }
        let findings = multicast.map {
            JSON.object([
                ("sendingProblem", .text($0.sendingProblem)), ("hearsItself", .bool($0.hearsItself)),
                ("hearsOthers", .bool($0.hearsOthers)), ("responders", .texts($0.responders)),
                ("hasLocalResponder", .bool($0.hasLocalResponder)),
            ])
        }
        output.result(
            "interface",
            [
                "name": .string(interface.name), "hosts": .texts(interface.hosts),
                "reasonSkipped": .text(interface.reasonSkipped), "multicast": findings ?? .null,
            ], text: lines.joined(separator: "\n" + String(repeating: " ", count: 13)))
    }

    private static func show(_ bluetooth: Diagnosis.Bluetooth?, _ output: Output) {
        let problem =
            bluetooth.map(\.problem) ?? "It is left alone with --no-bluetooth, and when interfaces are chosen."
        output.result(
            "bluetooth", ["used": .bool(problem == nil), "problem": .text(problem)],
            text: "\nBluetooth\n  \(problem.map { "not used. \($0.escapedForDisplay)" } ?? "used")")
    }

    private static func show(_ device: Diagnosis.Device, _ output: Output) {
        let marks = [
            device.id?.short, device.isPaired ? "paired" : nil, device.isDiscovered ? "seen" : "not seen",
            device.isOnThisDevice ? "on this device" : nil,
        ]
        var lines = [
            "  \(device.name.isEmpty ? "?" : device.name.escapedForDisplay) (\(marks.compactMap(\.self).joined(separator: ", ")))"
        ]
        var routes: [JSON] = []
        for route in device.routes {
            switch route.result {
            case .success(let time):
                lines.append("    \(route.address) connects, \(time.inMilliseconds)")
                routes.append(.object([("address", .text(route.address)), ("milliseconds", .milliseconds(time))]))
            case .failure(let error):
                lines.append("    \(route.address) does not connect (\(error.code))")
                routes.append(
                    .object([
                        ("address", .text(route.address)), ("code", .text(error.code)),
                        ("message", .string(error.message)),
                    ]))
            }
        }
        output.result(
            "device",
            [
                "peer": .peer(id: device.id, name: device.name), "paired": .bool(device.isPaired),
                "discovered": .bool(device.isDiscovered), "routes": .array(routes),
            ], text: lines.joined(separator: "\n"))
    }
}
