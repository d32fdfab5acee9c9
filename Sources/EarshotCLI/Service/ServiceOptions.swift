import Earshot
import EarshotApp
import EarshotFoundation

/// Compares what a client was given with what the service has, so that no option is ignored.
enum ServiceOptions {
    /// These concern the one command, or have chosen the service already.
    private static let personal: [Option] = [
        .home, .json, .pin, Chat.stay, Chat.everyone, UserInterface.noBrowser, Send.text, Send.queue, Send.also,
        Send.update,
        ShowOutbox.cancel, ShowOutbox.retry,
    ]

    /// By the options' names.
    static func wishes(of context: Context, for command: any ServiceCommand.Type) throws -> [String: String] {
        var given = Set(context.arguments.values.keys).subtracting(personal)
        // These variables are promises about where packets go, as their options are.
        if command is Chat.Type || command is UserInterface.Type || command is Send.Type {
            if context.interfaces != nil { given.insert(.interface) }
            if Node.Discovery(typed: ProcessInfo.processInfo.environment["EARSHOT_DISCOVERY"] ?? "") != nil {
                given.insert(.discovery)
            }
        }
        if !(command is UserInterface.Type) { given.remove(.timeout) }
        if try context.arguments.number(Chat.waitFor, in: 0...Int.max) ?? 0 <= context.messengerSettings().memberLimit {
            given.remove(Chat.waitFor)
        }
        for port in [.port, UserInterface.listen, UserInterface.guestPort] where context.arguments.text(port) == "0" {
            given.remove(port)
        }
        return Dictionary(uniqueKeysWithValues: try given.map { ($0.name, try value(of: $0, in: context) ?? "") })
    }

    /// The names of those that the service has not, or not with that value.
    @MainActor static func lacking(_ wishes: [String: String], in service: Service) -> [String] {
        let present: [String: String?] = [
            Option.port.name: String(service.messenger.node.link.port),
            UserInterface.listen.name: String(service.page.port),
            Chat.hidden.name: service.messenger.neighbours.isVisible ? nil : "", Option.verbose.name: nil,
            Option.localSend.name: service.messenger.localSend.isOn ? "" : nil,
            UserInterface.guests.name: service.page.guestLinks == nil ? nil : "",
        ]
        return wishes.filter { name, wish in
            let option = (Option.shared + Serve.syntax.options).first { $0.name == name }
            return wish != present[name] ?? option.flatMap { try? value(of: $0, in: service.context) }
        }
        .keys.sorted()
    }

    /// What is in effect, in one spelling. Nil for a switch that is off.
    private static func value(of option: Option, in context: Context) throws -> String? {
        switch option {
        case .name: context.name
        case .service: context.service
        case .accept: context.consent.acceptance.rawValue
        case .interface: context.interfaces.map { Set($0).sorted().joined(separator: ",") }
        case .discovery: try context.discovery().rawValue
        case .noBluetooth: context.arguments.has(option) || context.interfaces != nil ? "" : nil
        case .keyFile: context.arguments.text(option).map(absolutePath)
        case .timeout: "\(try context.arguments.seconds(option) ?? context.messengerSettings().patience)"
        case FileReceiver.folderOption: try FileReceiver.folder(in: context.arguments)
        case FileReceiver.sizeOption: try FileReceiver.largest(in: context.arguments).map(String.init)
        default: context.arguments.text(option)
        }
    }
}
