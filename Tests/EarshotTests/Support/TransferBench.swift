import Earshot
import EarshotFoundation
import EarshotLibC
import EarshotLocking
import EarshotTesting
import Testing

/// A sender, a receiver, and a folder for each. The files are real; the network is not.
struct TransferBench: Sendable {
    let simulation: Simulation
    let source: String
    let destination: String
    let machines: [SimulatedHost]

    static func run(_ body: @escaping @Sendable (TransferBench) async throws -> Void) async throws {
        try await withTemporaryFolder { root in
            try FileManager.default.createDirectory(atPath: "\(root)/from", withIntermediateDirectories: true)
            try await withSimulation { simulation in
                simulation.latency = .milliseconds(10)
                try await body(
                    TransferBench(
                        simulation: simulation, source: "\(root)/from", destination: "\(root)/to",
                        machines: [simulation.makeHost(), simulation.makeHost()]))
            }
        }
    }

    func write(_ bytes: [UInt8], to path: String) throws {
        let url = URL(filePath: "\(source)/\(path)")
        try FileManager.default.createDirectory(at: url.deletingLastPathComponent(), withIntermediateDirectories: true)
        try Data(bytes).write(to: url)
    }

    /// In place, and with the modification time put back.
    func overwrite(_ path: String, at offset: Int, with bytes: [UInt8]) {
        var before = stat()
        let file = open(path, O_WRONLY)
        defer { close(file) }
        #expect(fstat(file, &before) == 0 && pwrite(file, bytes, bytes.count, off_t(offset)) == bytes.count)
        futimens(file, [timespec(tv_sec: 0, tv_nsec: unchangedTime), before.modified])
    }

    func names(in path: String) -> [String] {
        ((try? FileManager.default.contentsOfDirectory(atPath: "\(destination)/\(path)")) ?? []).sorted()
    }

    /// Whether the copy of a file is just like its source.
    func isCopied(_ path: String) -> Bool {
        (try? Data(contentsOf: URL(filePath: "\(source)/\(path)"))).map { arrived(path, equalTo: Array($0)) } ?? false
    }

    func arrived(_ path: String, equalTo bytes: [UInt8]) -> Bool {
        (try? Data(contentsOf: URL(filePath: "\(destination)/\(path)"))) == Data(bytes)
    }

    var listing: [String] { names(in: "") }

    func start(_ index: Int) async throws -> Device {
        try await machines[index].run { try await Device(["A", "B"][index], home: .standard) }
    }

    /// Runs one transfer, and calls `midway` once, when half of it has arrived.
    func transfer(
        _ paths: [String], from sender: Device? = nil, to receiver: Device? = nil, update: Bool = false,
        confirm: @escaping @Sendable (Int) async -> Bool = { _ in true }, selected: () throws -> Void = {},
        midway: (@Sendable () -> Void)? = nil
    ) async throws -> (sent: Result<TransferResult, any Error>, received: Result<TransferResult, any Error>) {
        let sender = if let sender { sender } else { try await start(0) }
        let receiver = if let receiver { receiver } else { try await start(1) }
        try await sender.invite(receiver)
        let offers = receiver.session.fileOffers()
        let action = Lock(midway)
        let receiving = simulation.task {
            try await #require(await offers.first { _ in true }).acceptUpdate(into: destination, confirm: confirm) {
                progress in
                if progress.completedByteCount >= progress.totalByteCount / 2 { action.withLock { $0.take() }?() }
            }
        }
        let files = try await sender.node.selectFiles(paths.map { "\(source)/\($0)" })
        let selection = update ? files.asUpdate() : files
        try selected()
        let sending = simulation.task { try await sender.session.sendFiles(selection, to: receiver.peer) }
        return (await sending.result, await receiving.result)
    }
}

extension Result {
    /// What did arrive of a transfer that threw `incomplete`.
    var incomplete: TransferResult? {
        if case .failure(let error as EarshotError) = self { error.transfer } else { nil }
    }

    var code: EarshotError.Code? {
        if case .failure(let error as EarshotError) = self { error.code } else { nil }
    }
}
