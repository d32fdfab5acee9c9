import Earshot

/// Earshot's side of the benchmark. The programs in `Peers` take the same arguments, and do the same work.
@main
enum EarshotBench {
    static func main() async {
        guard let job = Job(CommandLine.arguments.dropFirst()) else { fail(Job.usage) }
        do {
            if job.api == .multipeer { await MultipeerEnd(job).run() } else { try await runNative(job) }
        } catch {
            fail("\(error)")
        }
    }

    @concurrent private static func runNative(_ job: Job) async throws {
        let options = Node.Options(home: .ephemeral, port: job.role == .call ? nil : job.port)
        try await withNode(service: "bench", name: job.role.rawValue, options: options) { node in
            try await node.withSession(admitting: .anyone) { session in
                try await withTaskExecutorPreference(job.api == .executor ? node.executor : nil) {
                    switch job.role {
                    case .serve: try await Server(job: job, session: session).run()
                    case .call: try await Caller(job: job, session: session, peer: server(for: job, in: session)).run()
                    case .relay:
                        report("ready")
                        await waitForStopSignal()
                    }
                }
            }
        }
    }

    private static func server(for job: Job, in session: Session) async throws -> Peer {
        let listener = try await session.invite(job.address)
        guard job.work == .relayedStream else { return listener }
        for await relays in session.relays { if let server = relays.keys.first { return server } }
        throw CancellationError()
    }
}
