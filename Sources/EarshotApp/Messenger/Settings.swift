extension Messenger {
    public struct Settings: Sendable {
        public let consent: Consent
        /// Where the history and the outbox are; nil keeps nothing.
        public let home: String?
        /// Where received files go.
        public let folder: String
        public var largestTransfer: Int64?
        public var isVisible = true
        /// The user's one lasting instance. It has the outbox on the disk, and remembers its switches.
        public var isService = false
        /// Whether to invite all who are found and need no prompt.
        public var joinsNearby = false
        /// Nil is as the page's switch was left.
        public var usesLocalSend: Bool? = false
        /// Whether a LocalSend device that has encryption switched off may be sent to.
        public var allowsPlainHTTP = false
        public var memberLimit = 64
        /// Off for a face that a program drives: its lines become no entries, and it cannot compare digits to pair.
        public var isForPerson = true
        /// Whether devices that are introduced together share one question.
        public var asksOnceForGroup = true
        /// A face that shows each line at once has none unread.
        public var countsUnread = true
        /// For a face that writes each line out as it is told of it: whether all so far have been.
        public var areLinesWrittenOut: (@Sendable () -> Bool)?
        /// How long another device's person gets to answer.
        public var patience = Duration.seconds(120)

        public init(consent: Consent, home: String?, folder: String) {
            self.consent = consent
            self.home = home
            self.folder = folder
        }
    }
}
