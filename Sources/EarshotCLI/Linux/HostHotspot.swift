import Earshot
import EarshotBluetooth
import EarshotGuests
import EarshotLibC

enum HostHotspot: Command {
    static let syntax = Syntax(
        name: "hotspot", summary: "Host a temporary Wi-Fi network, for where there is none",
        details: """
            Shows its name, its key and a QR code, and runs until Ctrl-C. It needs NetworkManager.
            This device is off its own Wi-Fi meanwhile. Those who join reach it, and none of its other networks.
            """)

    static func run(_ context: Context) async throws {
        let output = context.output
        guard !context.arguments.has(.interface) else {
            throw CommandError.usage("hotspot picks its Wi-Fi adapter itself, so leave out --interface.")
        }
        try await DirectWiFi.checkAvailability()
        output.notice("Starting a hotspot…")
        var started: Hotspot?
        defer {
            if started?.leftForwardingOn == true {
                output.warning(
                    "forwarding",
                    "NetworkManager has left IP forwarding on. Unless a container or virtual machine needs it, run: sudo sysctl net.ipv4.ip_forward=0"
                )
            }
        }
        try await withHotspot { hotspot in
            started = hotspot
            show(hotspot, on: output)
            do { try await hotspot.waitUntilEnded() } catch is CancellationError {
                return output.notice("Ending the hotspot…")
            }
            throw CommandError(code: "disconnected", message: "The hotspot was ended from elsewhere.")
        }
    }

    private static func show(_ hotspot: Hotspot, on output: Output) {
        if hotspot.ipv4Address == nil {
            output.warning(
                "noAddresses",
                "NetworkManager cannot give out IPv4 addresses, so phones may not stay. It needs dnsmasq, and port 53 free."
            )
        }
        let code = (try? QRCode(hotspot.qrCodeText))?.lines(usesColor: Style.of(STDOUT_FILENO).usesColor) ?? ""
        output.result(
            "hotspot",
            [
                "name": .string(hotspot.name), "key": .string(hotspot.key), "qr": .string(hotspot.qrCodeText),
                "interface": .string(hotspot.interface), "address": .text(hotspot.ipv4Address),
            ], text: "\(code)\nNetwork: \(hotspot.name)\nKey:     \(hotspot.key)")
        output.notice("Ctrl-C ends it. For a phone that has joined, run \"earshot ui --guests\" in another terminal.")
    }
}
