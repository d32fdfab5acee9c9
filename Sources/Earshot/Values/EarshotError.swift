import EarshotProtocol

/// The one error that Earshot throws, apart from `CancellationError`.
///
/// ```swift
/// do { try await session.invite(peer) } catch EarshotError.Code.declined { print("Not today.") }
/// ```
public struct EarshotError: Error, Sendable, CustomStringConvertible {
    /// What went wrong. Later versions add codes.
    public struct Code: Hashable, Sendable, CustomStringConvertible {
        /// The code's name, such as `timedOut`.
        public let description: String

        private init(_ name: String) { description = name }

        /// An argument breaks a stated rule.
        public static let invalidArgument = Code("invalidArgument")
        /// A message or a context is over its limit.
        public static let tooLarge = Code("tooLarge")
        /// The identity, the trust store or the files of a transfer cannot be read or written.
        public static let storage = Code("storage")
        /// The system would not give a port, a socket or a thread.
        public static let system = Code("system")
        /// No address of the peer gave a connection.
        public static let unreachable = Code("unreachable")
        /// The device that answered holds another key than the one meant.
        public static let wrongIdentity = Code("wrongIdentity")
        /// The peer speaks no version of the protocol that we do.
        public static let incompatible = Code("incompatible")
        /// The peer runs, but takes no such invitation or request.
        public static let notListening = Code("notListening")
        /// A person or an app said no.
        public static let declined = Code("declined")
        /// One side admits paired devices only, and does not know the other.
        public static let notPaired = Code("notPaired")
        /// The two sides do not hold the same group key.
        public static let wrongKey = Code("wrongKey")
        /// The peer has removed this device from its session.
        public static let removed = Code("removed")
        /// A session is at its member limit.
        public static let sessionFull = Code("sessionFull")
        /// One side has too much waiting. Try again later.
        public static let busy = Code("busy")
        /// The two nodes are linked already, through another session on one side.
        public static let alreadyMember = Code("alreadyMember")
        /// Pairing is closed for a while, after too many failed attempts.
        public static let tooManyAttempts = Code("tooManyAttempts")
        /// No answer came in time, or no room to send.
        public static let timedOut = Code("timedOut")
        /// The connection broke, or the peer gave up, before the work was done.
        public static let disconnected = Code("disconnected")
        /// The peer is not a member of the session, or no longer.
        public static let notMember = Code("notMember")
        /// A message has no recipient.
        public static let noMembers = Code("noMembers")
        /// Messages were sent, and may not have been taken.
        public static let unconfirmed = Code("unconfirmed")
        /// The peer broke the protocol, or a typed message does not decode.
        public static let invalidData = Code("invalidData")
        /// The handler of a request threw an error.
        public static let requestFailed = Code("requestFailed")
        /// The receiver of a transfer has no room.
        public static let diskFull = Code("diskFull")
        /// A transfer has ended without some of its entries. ``EarshotError/transfer`` says which.
        public static let incomplete = Code("incomplete")
        /// The device lacks the hardware or the system service for this, or has it switched off.
        public static let unavailable = Code("unavailable")
        /// The system does not let this user do it.
        public static let notPermitted = Code("notPermitted")
        /// The node is suspended.
        public static let suspended = Code("suspended")
        /// The session or the node has ended.
        public static let closed = Code("closed")

        /// Lets a code stand as a `catch` pattern.
        public static func ~= (code: Code, error: any Error) -> Bool { (error as? EarshotError)?.code == code }
    }

    /// For programs to compare.
    public let code: Code
    /// What happened and what to do, for a person. A peer's words in it are escaped.
    public let message: String
    /// Whom it concerns. For a send, exactly the recipients that were missed.
    public let peers: [Peer]
    /// The error from a lower layer, if there was one.
    public let cause: (any Error)?
    /// With `incomplete`, what did arrive and what did not.
    public internal(set) var transfer: TransferResult?
    /// The protocol's own account, which tells apart what one code covers.
    var failure: Failure?

    public init(_ code: Code, _ message: String, peers: [Peer] = [], cause: (any Error)? = nil) {
        self.code = code
        self.message = message
        self.peers = peers
        self.cause = cause
    }

    public var description: String { message }

    static func invalid(_ message: String) -> EarshotError { EarshotError(.invalidArgument, message) }
}
