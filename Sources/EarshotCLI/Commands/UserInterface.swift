import Earshot
import EarshotApp
import EarshotGuests
import EarshotWeb
import FoundationEssentials
import Glibc
import Synchronization

enum UserInterface: Command {
    static let listen = Option(
        name: "listen", value: "PORT", help: "The page's port on loopback (default: any free one)")
    static let guests = Option(name: "guests", help: "Let phones on this network join from their browsers")
    static let guestPort = Option(
        name: "guest-port", value: "PORT", help: "The guests' port (default: that of the last run)")
    static let noBrowser = Option(name: "no-browser", help: "Only print the address")

    static let syntax = Syntax(
        name: "ui", summary: "Chat and drop files in a browser",
        details: """
            Serves a page to this machine only, prints its address, and opens it where there is a desktop.
            With --guests it also shows a QR code, for phones with nothing installed.
            """,
        options: [
            listen, guests, guestPort, noBrowser, Chat.hidden, FileReceiver.folderOption, FileReceiver.sizeOption,
            DirectWiFiOption.option,
        ])

    static func run(_ context: Context) async throws {
        let (output, settings) = (context.output, try webSettings(context.arguments))
        var appSettings = try context.messengerSettings()
        appSettings.patience = try context.arguments.seconds(.timeout) ?? appSettings.patience
        try await context.withNode(listens: true) { node in
            let messenger = try Messenger(node: node, settings: appSettings)
            let app = try await WebApp(messenger: messenger, settings: settings)
            await messenger.observe { update in
                if case .notice(let text, isProblem: true) = update { output.warning("app", text) }
            }
            let hasShownCode = Atomic(false)
            try await messenger.start()
            context.direct.answer(in: try await messenger.senders)
            output.ready(
                node, adding: [("url", .string(app.url))], text: "\(node.peer) is running. Ctrl-C stops it. Its page:")
            if !output.isJSON { output.print(app.url) }
            if !context.arguments.has(noBrowser), !output.isJSON { openBrowser(at: app.makeOpeningURL) }
            await app.run { show($0, isFirst: !hasShownCode.exchange(true, ordering: .relaxed), on: output) }
            await Task { await messenger.stop() }.value
        }
    }

    private static func webSettings(_ arguments: Arguments) throws -> WebApp.Settings {
        var settings = WebApp.Settings(uploadFolder: Home.cacheFolder)
        settings.port = UInt16(try arguments.number(listen, in: 0...65_535) ?? 0)
        let port = try arguments.number(guestPort, in: 0...65_535)
        guard arguments.has(guests) || port == nil else { throw CommandError.usage("--guest-port needs --guests.") }
        (settings.hasGuests, settings.guestPort) = (arguments.has(guests), port.map(UInt16.init))
        return settings
    }

    private static func show(_ access: GuestLink?, isFirst: Bool, on output: Output) {
        guard let access else {
            return output.warning("noNetwork", "This device has no IPv4 address, so guests must wait until it has.")
        }
        let code = access.qrCode.lines(usesColor: Style.of(STDERR_FILENO).usesColor)
        let expires = access.expires ?? .distantFuture
        let minutes = Int((expires.timeIntervalSinceNow / 60).rounded())
        let warning = """

            The phone's browser warns that the connection is not private, since no authority vouches for a device in a room.
            Go on past the warning; the connection is encrypted all the same. To be sure that it is this device, compare the
            certificate's SHA-256 there with:
              \(access.fingerprint)
            Then accept the guest on this device's page.
            """
        output.status(
            "guests",
            [
                "url": .string(access.url), "otherURLs": .texts(access.otherURLs),
                "expires": .number(Int64(expires.timeIntervalSince1970 * 1000)),
                "fingerprint": .string(access.fingerprint),
            ],
            text:
                "\nFor a phone on this network, good for \(counted(minutes, "minute")):\n\(code)\n\(([access.url] + access.otherURLs).joined(separator: "\n"))\(isFirst ? warning : "")"
        )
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
