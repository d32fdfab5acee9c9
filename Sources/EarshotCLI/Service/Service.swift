import Earshot
import EarshotApp
import EarshotWeb

/// The running app, as the commands of its clients see it.
struct Service: Sendable {
    let context: Context
    let messenger: Messenger
    let page: WebApp

    /// Runs the clients' commands until it is cancelled.
    func serve(_ socket: ServiceSocket) async {
        await withDiscardingTaskGroup { group in
            for await connection in socket.connections() { group.addTask { await serve(connection) } }
        }
    }

    private func serve(_ connection: LocalConnection) async {
        connection.send(await run(for: connection))
        await connection.finish()
    }

    private func run(for connection: LocalConnection) async -> ServiceMessage {
        guard let request = try? await connection.receive(ClientRequest.self),
            request.version == EarshotCommand.version,
            let command = EarshotCommand.commands.first(where: { $0.syntax.name == request.command })
                as? any ServiceCommand.Type
        else {
            let message =
                "The service is another version of Earshot. Restart it, as with \"systemctl --user restart earshot\"."
            return .ended(CommandError(code: "incompatible", message: message))
        }
        let lacking = await ServiceOptions.lacking(request.wishes, in: self)
        guard lacking.isEmpty else { return .lacks(lacking) }
        let terminal = ClientTerminal(connection)
        let output = Output(isJSON: request.arguments.has(.json)) { connection.send($0) }
        let context = context.forClient(request.arguments, output: output, console: terminal.console(request.console))
        let running = Task { try await command.run(context, in: self) }
        async let _ = terminal.follow(interrupt: running.cancel)
        let outcome = await withTaskCancellationHandler {
            await running.result
        } onCancel: {
            running.cancel()
        }
        if Task.isCancelled { return .ended(CommandError(code: "disconnected", message: "The service has stopped.")) }
        if case .failure(let error) = outcome { return .ended(CommandError(error)) }
        return .ended(nil)
    }
}
