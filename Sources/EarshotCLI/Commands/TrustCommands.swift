import Earshot
import EarshotApp

enum ListTrusted: Command {
    static let syntax = Syntax(name: "trusted", summary: "List the paired devices")

    static func run(_ context: Context) async throws {
        let devices = try await context.trustStore().devices()
        for device in devices {
            context.output.result(
                "trusted", ["peer": .peer(id: device.id, name: device.name), "addresses": .texts(device.addresses)],
                text: "\(device.id)  \(device.shownName)")
        }
        if devices.isEmpty { context.output.notice("No device is paired. \"earshot pair\" pairs one.") }
    }
}

enum Trust: Command {
    static let syntax = Syntax(
        name: "trust", operands: "ID [NAME]", operandCount: 1...2, summary: "Pair a device by its full peer ID",
        details: """
            For a machine with no screen. "earshot id" prints a device's ID; bring it here by a way that you trust.
            With no NAME, the device's own is taken at the first meeting.
            """)

    static func run(_ context: Context) async throws {
        let operands = context.arguments.operands
        // A fingerprint is often shown in groups.
        guard let id = PeerID(operands[0].filter { !$0.isWhitespace && $0 != ":" }) ?? PeerLink(operands[0])?.id else {
            throw CommandError.usage(
                "\"\(operands[0].escapedForDisplay)\" is not a full peer ID: that has 64 digits, and \"earshot id\" prints it. For a LocalSend device, see \"earshot peers --localsend --json\"."
            )
        }
        // This command starts no node, so --name can only mean the other device.
        let name = operands.dropFirst().first ?? context.arguments.text(.name)
        guard name.map(Node.isValid(name:)) ?? true else {
            throw CommandError.usage("A name must be 1 to 63 bytes of UTF-8.")
        }
        let store = try context.trustStore()
        try await store.update { devices in
            guard let index = devices.firstIndex(where: { $0.id == id }) else {
                return devices.append(PairedDevice(id: id, name: name ?? ""))
            }
            if let name { devices[index].name = name }
        }
        let device = try await store.devices().first { $0.id == id } ?? PairedDevice(id: id, name: name ?? "")
        context.output.result(
            "paired", ["peer": .peer(id: id, name: device.name)], text: "This device now trusts \(device.label).")
    }
}

enum Forget: Command {
    static let syntax = Syntax(
        name: "forget", operands: "PEER", operandCount: 1...1, summary: "Forget a paired device or a pinned name")

    static func run(_ context: Context) async throws {
        let store = try context.trustStore()
        let text = PeerName(text: context.arguments.operands[0]).text
        let name = PeerName(text: PeerLink(text)?.id.description ?? text)
        let report = { (id: PeerID, name: String, text: String) in
            context.output.result("forgotten", ["peer": .peer(id: id, name: name)], text: text)
        }
        let devices = try await store.devices()
        // Trust ends first, so that no fault of the pins can keep a device in.
        let device = text.isEmpty ? nil : try name.match(among: devices)
        if let device {
            try await store.remove(device.id)
            report(device.id, device.name, "Forgot \(device.label).")
        }
        let pins = try await NameMemory(of: name, home: context.home).forget(alsoThoseOf: device?.id)
        for pin in pins where pin.id != device?.id {
            report(pin.id, pin.name, "The name \(pin.name.escapedForDisplay) is no longer pinned to \(pin.id.short).")
        }
        guard device == nil, pins.isEmpty else { return }
        let known = devices.isEmpty ? "None is paired." : "Paired: \(devices.map(\.label).joined(separator: ", "))."
        throw CommandError(
            code: "notFound", message: "There is no paired device \(name.quoted), and no such name is pinned. \(known)")
    }
}

enum WriteKey: Command {
    static let syntax = Syntax(
        name: "key", operands: "FILE", operandCount: 1...1, summary: "Write a new group key",
        details: "Copy the file to each device of the group, and give it to --key-file there.")

    static func run(_ context: Context) async throws {
        let path = context.arguments.operands[0]
        guard path != "-" else {
            throw CommandError.usage("A key is a secret, so it is written only to a file. Name one.")
        }
        try KeyFile.write(GroupKey(), to: path)
        context.output.result(
            "key", ["path": .string(path)],
            text:
                "Wrote a new group key to \(path.escapedForDisplay). Whoever has it gets in with --key-file, so keep it secret."
        )
    }
}

extension PairedDevice {
    var shownName: String { name.isEmpty ? "(not met yet)" : name.escapedForDisplay }
    var label: String { name.isEmpty ? id.short : "\(shownName) (\(id.short))" }
}
