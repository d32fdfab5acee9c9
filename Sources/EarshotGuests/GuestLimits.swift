/// The bounds on what guests can make their host do and hold. `docs/limits.md` gives the reasons.
enum GuestLimits {
    /// Each has a thread, and a browser opens six.
    static let connections = 512
    static let connectionsForEachGuestOfAnAddress = 4
    static let requestsOfOneGuest = 16
    /// Guests that wait for an answer, and all together. The session's member limit usually comes first.
    static let knocks = 64
    static let visits = 256
    static let remembered = 1000
    /// In this time, one address may begin as many visits as it may have.
    static let knockingTime = Duration.seconds(10)
    /// Ended visits whose browsers can still learn why.
    static let endings = 256

    /// Requests and commands together. A guest that is faster is slowed down.
    static let actionsPerSecond = 500
    static let bytesPerSecond = 2 << 20
    static let commandsAtOnce = 256
    /// Requests, confirmations and transfers that wait for a result.
    static let openCommands = 64
    /// Of the topics, maps and kinds of presence that it has used.
    static let names = 64
    static let mapsOfAll = 1024
    static let messageFromBrowser = 256 << 10
    static let messageToBrowser = 1 << 20
    /// What is kept of one guest's messages for a member that has fallen behind.
    static let backlog = 4 << 20
    /// One guest's part of the group's maps, and that of all.
    static let sharedBytes = 256 << 10
    static let sharedBytesOfAll = 2 << 20
    static let openOffers = 8

    /// A page that has not been heard for this long is interrupted. It speaks every two seconds.
    static let silence = Duration.seconds(6)
}
