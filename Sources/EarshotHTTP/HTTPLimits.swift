/// The bounds on what a browser can make any listener hold.
public enum HTTPLimits {
    static let idleSeconds: UInt32 = 30
    /// For a connection's request line, its headers and a piece of its body.
    static let memoryForOneConnection = 64 << 10
    /// Holds the longest message, escaped.
    static let jsonBody = 512 << 10
    /// A page that is this far behind is cut off. It reconnects, and reads what it missed from the history.
    public static let unsentEvents = 2 << 20
    static let entriesInUpload = 100_000
    static let pathInUpload = 4095
}
