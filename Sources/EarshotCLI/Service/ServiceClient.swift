import Earshot
import EarshotApp
import EarshotFoundation

/// A command that the service can run for a client.
protocol ServiceCommand: Command {
    /// The context has the client's arguments and console.
    static func run(_ context: Context, in service: Service) async throws
}

extension Context {
    /// Has the service run a command, and returns when that has ended.
    /// - Parameters:
    ///   - command: What to run.
    ///   - arguments: In place of those that were typed. The service has another current folder, so paths must be whole.
    ///   - canRunAlone: If not, it is an error that there is no service, or that it lacks an option.
    /// - Returns: False if nothing was run.
    @discardableResult
    func runInService(_ command: any ServiceCommand.Type, with arguments: Arguments? = nil, canRunAlone: Bool = true)
        async throws -> Bool
    {
        guard let connection = try home.flatMap(ServiceSocket.connect) else {
            if canRunAlone { return false }
            throw CommandError(
                code: "noService",
                message:
                    "This needs the service, which does not run. Start it with \"systemctl --user start earshot\" or \"earshot serve\"."
            )
        }
        defer { connection.cut() }
        let request = ClientRequest(
            command: command.syntax.name, arguments: arguments ?? self.arguments, console: console.facts,
            wishes: try ServiceOptions.wishes(of: self, for: command))
        guard let lacking = try await ServiceClient(connection: connection, context: self).run(request) else {
            return true
        }
        let options = lacking.map { "--\($0)" }.listed
        guard canRunAlone else {
            throw CommandError.usage(
                "The service does not run with that \(options). Leave it out, or start the service with it.")
        }
        output.notice("The service does not run with that \(options), so this runs alone, beside it.")
        return false
    }
}

/// Is the terminal of a command that runs in the service.
private struct ServiceClient {
    let connection: LocalConnection
    let context: Context

    /// Gives the options that the service lacks, or nil if the command has run.
    func run(_ request: ClientRequest) async throws -> [String]? {
        connection.send(request)
        // Ctrl-C reaches the command, which still has its last words.
        let following = Task { try await follow() }
        return try await withTaskCancellationHandler {
            try await following.value
        } onCancel: {
            Task { connection.send(ClientMessage.interrupt(hasUnread: await context.console.input.hasUnread)) }
        }
    }

    private func follow() async throws -> [String]? {
        let (output, console) = (context.output, context.console)
        var editor: (any Editor)?
        defer { editor?.close() }
        while let message = try? await connection.receive(ServiceMessage.self) {
            switch message {
            case .lacks(let options): return options
            case .result(let line): output.print(line)
            case .notice(let line): output.notice(line)
            case .read:
                Task {
                    do { connection.send(ClientMessage.input(Data(try await console.input.block() ?? []))) } catch {
                        output.error(CommandError(error))
                        connection.cut()
                    }
                }
            case .openEditor:
                editor = console.openEditor()
                Task { [editor] in
                    if let lines = editor?.lines {
                        for await line in lines { connection.send(ClientMessage.typed(line)) }
                    }
                    connection.send(ClientMessage.typed(nil))
                }
            case .status(let lines): editor?.setStatus(lines)
            case .names(let names): editor?.setNames(names)
            case .closeEditor: editor?.close()
            case .openBrowser(let address): console.openBrowser(address)
            case .ended(let failure):
                if let failure { throw failure }
                return nil
            }
        }
        throw CommandError(
            code: "disconnected", message: "The service has stopped, or this command has fallen too far behind it.")
    }
}
