/// Everything that one node needs from the world: made real by `EarshotPOSIX`, and simulated by `EarshotTesting`.
package protocol Platform: Sendable {
    var scheduler: any Scheduler { get }
    var cryptography: any Cryptography { get }
    /// The SHA-256 of the public key that this platform's streams prove.
    var keyDigest: [UInt8] { get }

    /// The host's clocks as an app sees them.
    var hostTime: HostTime { get }

    /// Call it on the loop. The delegate is called there too, never from within one of the network's methods.
    func openNetwork(delegate: any NetworkDelegate) throws(PlatformError) -> any Network

    /// TLS for a connection that the caller carries itself. With no key, it is the listener's end.
    func makeSecureSession(dialling keyDigest: [UInt8]?) throws(PlatformError) -> any SecureSession

    /// While it is hidden, listeners close with no word on diallers that do not prove to know ``keyDigest``.
    func setHidden(_ isHidden: Bool)

    /// The numeric hosts of a host name, or the host itself if it is numeric.
    func resolve(host: String) async throws(PlatformError) -> [String]

    /// The index of the interface by which a packet would leave. Nil with no route, or one that refuses.
    func interface(towards address: IPAddress) -> Int?
}

/// One reading of a host's clocks.
package struct HostTime {
    /// By a clock that is never set.
    package let steady: Duration
    /// Since 1970.
    package let wall: Duration
    /// How fast they run, against the scheduler's.
    package let rate: Double

    package init(steady: Duration, wall: Duration, rate: Double = 1) {
        (self.steady, self.wall, self.rate) = (steady, wall, rate)
    }
}

/// A clock, and one thread's worth of order: "the loop".
package protocol Scheduler: AnyObject, Sendable {
    /// Monotonic, and running on while the system sleeps.
    var now: Duration { get }
    var executor: any TaskExecutor { get }
    /// Where the app's closures run. Nil is the global pool.
    var appExecutor: (any TaskExecutor)? { get }

    func submit(_ work: @escaping @Sendable () -> Void)
    /// Runs writes on this thread, unless the loop is at work on the sockets. Says whether it did.
    func runInPlaceOfLoop(_ writes: () -> Void) -> Bool
    /// Runs disk IO or hashing away from the loop.
    func runBlocking<Value: Sendable>(_ work: @escaping @Sendable () throws -> Value) async throws -> Value
}

/// A node's private key, in the form in which it is stored: PKCS #8 in PEM.
package protocol IdentityKey: Sendable {
    /// Makes a new one.
    init() throws(PlatformError)
    /// Nil unless it is intact.
    init?(pem: [UInt8])
    func pem() throws(PlatformError) -> [UInt8]
}

/// The primitives that the protocol builds on.
package protocol Cryptography: Sendable {
    func random(count: Int) -> [UInt8]
    func sha256(_ message: [UInt8]) -> [UInt8]
    func hmacSHA256(key: [UInt8], message: [UInt8]) -> [UInt8]
    /// AES-128-GCM with a nonce of 12 bytes. The tag follows the ciphertext.
    func seal(_ plaintext: [UInt8], key: [UInt8], nonce: [UInt8], header: [UInt8]) -> [UInt8]
    func open(_ sealed: [UInt8], key: [UInt8], nonce: [UInt8], header: [UInt8]) -> [UInt8]?
    /// Takes the same time wherever they differ.
    func secretsAreEqual(_ first: [UInt8], _ second: [UInt8]) -> Bool
    func makeChecksum() -> any Checksum
}

/// AES-128-GMAC with a key and a nonce of zeros, over bytes that come in pieces. It is several times as fast as a hash,
/// and catches damage and edits but not forgery.
package protocol Checksum: AnyObject {
    func add(_ bytes: ArraySlice<UInt8>)
    /// Gives the checksum of what has been added, and starts afresh.
    @discardableResult
    func finish() -> UInt128
}

package struct PlatformError: Error, Equatable, Sendable, CustomStringConvertible {
    package enum Kind: Sendable {
        case addressInUse
        case other
    }

    package let kind: Kind
    package let description: String

    package init(_ description: String, kind: Kind = .other) {
        self.description = description
        self.kind = kind
    }
}
