import Earshot
import Foundation
import Observation

/// Run `swift run Fleet board NAME` on each camera, and `swift run Fleet dashboard` to watch them.
@main
enum Fleet {
    static func main() async {
        let words = Array(CommandLine.arguments.dropFirst())
        guard words == ["dashboard"] || (words.count == 2 && words[0] == "board") else {
            fail("Usage: Fleet board NAME | Fleet dashboard")
        }
        do { try await run(named: words[words.count - 1], isBoard: words[0] == "board") } catch { fail("\(error)") }
    }

    /// Each name has an identity of its own, so that several can run on one machine.
    private nonisolated static func run(named name: String, isBoard: Bool) async throws {
        try await withNode(service: "fleet", name: name, options: .init(home: .folder(".fleet/\(name)"))) { node in
            try await node.withFleet { session in
                try await untilStopSignal { try await isBoard ? runBoard(in: session) : show(Dashboard(session)) }
            }
        }
    }

    @MainActor private static func show(_ dashboard: Dashboard) async throws {
        say("Type a camera's name and an exposure to set it.")
        Thread.detachNewThread {
            while let words = readLine()?.split(whereSeparator: \.isWhitespace) {
                guard words.count == 2, let value = Int(words[1]) else { continue }
                Task {
                    do { try await dashboard.setExposure(of: String(words[0]), to: value) } catch { say("\(error)") }
                }
            }
        }
        async let _ = dashboard.watch()
        for await lines in Observations({ dashboard.lines }) {
            say(lines.isEmpty ? "No cameras." : lines.joined(separator: " | "))
        }
    }

    private nonisolated static func say(_ line: String) { FileHandle.standardOutput.write(Data("\(line)\n".utf8)) }

    private static func fail(_ message: String) -> Never {
        FileHandle.standardError.write(Data("\(message)\n".utf8))
        exit(1)
    }
}
