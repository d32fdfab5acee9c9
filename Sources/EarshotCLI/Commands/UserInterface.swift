import Earshot
import EarshotApp
import EarshotWeb

enum UserInterface: ServiceCommand {
    static let listen = Option(
        name: "listen", value: "PORT", help: "The page's port on loopback (default: any free one)")
    static let guests = Option(name: "guests", help: "Let phones on this network join from their browsers")
    static let guestPort = Option(
        name: "guest-port", value: "PORT", help: "The guests' port (default: that of the last run)")
    static let noBrowser = Option(name: "no-browser", help: "Only print the address")

    static let syntax = Syntax(
        name: "ui", operands: "[PATH…]", operandCount: 0...Int.max, summary: "Chat and drop files in a browser",
        details: """
            Serves a page to this machine only, prints its address, and opens it where there is a desktop.
            With --guests it also shows a QR code, for phones with nothing installed. With PATHs, the page asks which devices to send
            them to. If the service runs, this shows its page.
            """,
        options: [
            listen, guests, guestPort, noBrowser, Chat.hidden, FileReceiver.folderOption, FileReceiver.sizeOption,
            .localSend, .plainHTTP,
            DirectWiFiOption.option,
        ])

    static func run(_ context: Context) async throws {
        _ = try webSettings(context.arguments)
        var arguments = context.arguments
        arguments.operands = arguments.operands.map(absolutePath)
        if try await context.runInService(self, with: arguments) { return }
        try await withApp(context, isService: false) { [arguments] service in
            await service.messenger.updates.observe { update in
                if case .notice(let notice) = update, notice.isProblem { context.output.warning("app", notice.text) }
            }
            try await service.messenger.start()
            _ = try await present(service, with: arguments.operands, to: context, words: "is running. Ctrl-C stops it")
            await service.page.run(showing: GuestCodes(context: context, isService: false).show)
        }
    }

    static func run(_ context: Context, in service: Service) async throws {
        let hasOpened = try await present(
            service, with: context.arguments.operands, to: context, words: "runs as the service")
        // A launcher must leave no process behind.
        guard !hasOpened || context.arguments.has(guests) else { return }
        guard context.arguments.has(guests), let links = service.page.guestLinks else {
            return await waitForInterruption()
        }
        let codes = GuestCodes(context: context, isService: true)
        for await link in links { codes.show(link) }
    }

    /// Runs `body` with the app and its page. It starts the one and runs the other.
    static func withApp(_ context: Context, isService: Bool, _ body: (Service) async throws -> Void) async throws {
        let pageSettings = try webSettings(context.arguments)
        var settings = try context.messengerSettings()
        (settings.patience, settings.isService) = (
            try context.arguments.seconds(.timeout) ?? settings.patience, isService
        )
        (settings.usesLocalSend, settings.allowsPlainHTTP) = (
            context.arguments.has(.localSend) ? true : nil, context.arguments.has(.plainHTTP)
        )
        if settings.usesLocalSend == true { try LocalSendGate.requireNoGroupKey(in: context.consent) }
        try await context.withNode(listens: true) { [settings] node in
            let messenger = try await Messenger(node: node, settings: settings)
            let page = try await WebApp(messenger: messenger, settings: pageSettings)
            context.direct.answer(in: messenger.transfers.senders)
            try await body(Service(context: context, messenger: messenger, page: page))
            await Task { await messenger.stop() }.value
        }
    }

    /// Says whether it has opened a browser.
    private static func present(_ service: Service, with paths: [String], to context: Context, words: String)
        async throws -> Bool
    {
        let (node, output) = (service.messenger.node, context.output)
        if !paths.isEmpty { try await service.page.select(paths) }
        output.ready(node, adding: [("url", .string(service.page.url))], text: "\(node.peer) \(words). Its page:")
        guard !output.isJSON else { return false }
        // A launcher's output goes to a log, which must not hold the page's secret.
        let opens = !context.arguments.has(noBrowser) && context.console.facts.hasDesktop
        if !opens || !context.console.isAttached || context.console.facts.outputIsTerminal {
            output.print(service.page.url)
        }
        if opens { context.console.openBrowser(service.page.makeOpeningURL()) }
        return opens
    }

    private static func webSettings(_ arguments: Arguments) throws -> WebApp.Settings {
        var settings = WebApp.Settings(uploadFolder: Home.cacheFolder)
        settings.port = UInt16(try arguments.number(listen, in: 0...65_535) ?? 0)
        let port = try arguments.number(guestPort, in: 0...65_535)
        guard arguments.has(guests) || port == nil else { throw CommandError.usage("--guest-port needs --guests.") }
        (settings.hasGuests, settings.guestPort) = (arguments.has(guests), port.map(UInt16.init))
        return settings
    }

}

extension Context {
    func messengerSettings() throws -> Messenger.Settings {
        var settings = Messenger.Settings(consent: consent, home: home, folder: try FileReceiver.folder(in: arguments))
        settings.largestTransfer = try FileReceiver.largest(in: arguments)
        settings.isVisible = !arguments.has(Chat.hidden)
        settings.joinsNearby = arguments.has(Chat.auto)
        return settings
    }
}
