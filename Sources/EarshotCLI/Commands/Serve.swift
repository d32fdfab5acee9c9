import Earshot
import EarshotApp

#if os(Linux)
    import EarshotDesktop
#endif

enum Serve: Command {
    static let syntax = Syntax(
        name: "serve", summary: "Be this device: take texts and files, and deliver the outbox",
        details: """
            Runs in the foreground; "systemctl --user enable --now earshot" runs it in the background. While it runs, ui and
            chat attach to it. Requests are answered on the desktop, on the page, or with accept and decline.
            """,
        options: [
            FileReceiver.folderOption, FileReceiver.sizeOption, Chat.hidden, Chat.auto, UserInterface.listen,
            UserInterface.guests,
            UserInterface.guestPort, .localSend, .plainHTTP, DirectWiFiOption.option,
        ])

    static func run(_ context: Context) async throws {
        guard let home = context.home else {
            throw CommandError.usage("The service keeps its identity and its outbox, so it cannot be --ephemeral.")
        }
        try context.requireHome()
        try requireWritable(FileReceiver.folder(in: context.arguments))
        let socket = try ServiceSocket(home: home)
        try await UserInterface.withApp(context, isService: true) { service in
            let (messenger, output) = (service.messenger, context.output)
            let printer = await UpdatePrinter(messenger: messenger, output: output)
            #if os(Linux)
                let notifier = await Notifier(messenger: messenger, page: service.page)
                await messenger.updates.observe { notifier.show($0) }
            #endif
            await messenger.updates.observe { update in
                printer.show(update)
                if case .asked(let prompt) = update { output.announce(prompt, node: messenger.node) }
            }
            try await messenger.start()
            output.ready(
                messenger.node, adding: [("url", .string(service.page.url))],
                text:
                    "\(messenger.node.peer) is running, and files go to \(messenger.settings.folder.escapedForDisplay). \"earshot ui\" opens its page."
            )
            #if os(Linux)
                reportReadyToServiceManager()
            #endif
            // A service's standard error is a log, which must not hold the guests' secret.
            let codes = GuestCodes(
                context: context, isService: true, showsCode: output.isJSON || context.console.facts.outputIsTerminal)
            async let serving: Void = service.serve(socket)
            await service.page.run(showing: codes.show)
            await serving
            #if os(Linux)
                await Task { await notifier.close() }.value
            #endif
        }
    }
}
