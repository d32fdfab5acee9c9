import EarshotApp
import EarshotFoundation
import EarshotGuests
import Synchronization

/// Shows the guests' link and its QR code, each time that it is renewed.
final class GuestCodes: Sendable {
    private let context: Context
    private let isService: Bool
    private let showsCode: Bool
    private let hasShownCode = Atomic(false)

    init(context: Context, isService: Bool, showsCode: Bool = true) {
        (self.context, self.isService, self.showsCode) = (context, isService, showsCode)
    }

    @Sendable func show(_ access: GuestLink?) {
        let output = context.output
        guard let access else {
            return output.warning("noNetwork", "This device has no IPv4 address, so guests must wait until it has.")
        }
        guard showsCode else { return }
        let isFirst = !hasShownCode.exchange(true, ordering: .relaxed)
        let code = access.qrCode.lines(usesColor: context.console.facts.noticeStyle.usesColor)
        let expires = access.expires ?? .distantFuture
        let minutes = Int((expires.timeIntervalSinceNow / 60).rounded())
        let warning = """

            The phone's browser warns that the connection is not private, since no authority vouches for a device in a room.
            Go on past the warning; the connection is encrypted all the same. To be sure that it is this device, compare the
            certificate's SHA-256 there with:
              \(access.fingerprint)
            Then accept the guest on this device's page\(isService ? ", or with \"earshot accept NAME\"" : "").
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
