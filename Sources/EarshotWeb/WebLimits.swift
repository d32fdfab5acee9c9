/// Every bound on what a browser can make the two listeners hold.
enum WebLimits {
    /// Each has a thread, and memory for its request line, its headers and a piece of its body.
    static let connections: UInt32 = 128
    static let memoryForOneConnection = 128 << 10
    /// A browser opens six. No one phone can take them all.
    static let connectionsForOneGuestHost: UInt32 = 16
    static let idleSeconds: UInt32 = 30
    /// Keeps an event stream from counting as idle, and finds one whose page has gone.
    static let keepAliveSeconds = 5
    /// Holds the longest message, escaped.
    static let jsonBody = 512 << 10
    /// A page that is this far behind is cut off. It reconnects, and reads what it missed from the history.
    static let unsentEvents = 2 << 20
    /// Uploads that one browser has begun and not sent. The oldest makes room.
    static let uploads = 16
    static let entriesInUpload = 100_000
    static let pathInUpload = 4095
    static let guests = 32
    /// Guests that wait for the owner's answer.
    static let knocks = 8
    static let guestLinkLifetime = Duration.seconds(600)
}
