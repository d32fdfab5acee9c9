internal import Earshot

// The few names from UIKit that networking layers use. On iOS, importing MultipeerConnectivity brings them in too.

open class UIDevice: NSObject, @unchecked Sendable {
    private static let device = UIDevice()

    open class var current: UIDevice { device }

    /// The host's name, cut to fit an `MCPeerID`.
    open var name: String { Node.deviceName }

    open var model: String { "Linux" }
    open var systemName: String { "Linux" }
}

/// Ctrl-Z posts the first two of these notifications on the main queue, and `fg` the other two.
open class UIApplication: NSObject {
    public static var willResignActiveNotification: Notification.Name { named("WillResignActive") }
    public static var didEnterBackgroundNotification: Notification.Name { named("DidEnterBackground") }
    public static var willEnterForegroundNotification: Notification.Name { named("WillEnterForeground") }
    public static var didBecomeActiveNotification: Notification.Name { named("DidBecomeActive") }

    private static func named(_ event: String) -> Notification.Name {
        // Whoever asks for a name is about to observe it.
        AppLifecycle.begin()
        return Notification.Name("UIApplication\(event)Notification")
    }
}

// The names that these had before Swift 4.2.
// swift-format-ignore: AlwaysUseLowerCamelCase
extension Notification.Name {
    public static var UIApplicationWillResignActive: Self { UIApplication.willResignActiveNotification }
    public static var UIApplicationDidEnterBackground: Self { UIApplication.didEnterBackgroundNotification }
    public static var UIApplicationWillEnterForeground: Self { UIApplication.willEnterForegroundNotification }
    public static var UIApplicationDidBecomeActive: Self { UIApplication.didBecomeActiveNotification }
}
