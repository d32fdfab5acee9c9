/// The randomness and hashes that the protocol needs, passed in so that it stays free of IO and can be seeded.
package struct Crypto: Sendable {
    /// AES-128-GCM, with the tag after the ciphertext.
    package typealias Cipher<Result> =
        @Sendable (_ key: [UInt8], _ nonce: [UInt8], _ header: [UInt8], _ input: [UInt8]) -> Result

    let seal: Cipher<[UInt8]>
    let open: Cipher<[UInt8]?>
    let random: @Sendable (_ count: Int) -> [UInt8]
    let sha256: @Sendable ([UInt8]) -> [UInt8]
    let hmac: @Sendable (_ key: [UInt8], _ message: [UInt8]) -> [UInt8]
    let secretsAreEqual: @Sendable ([UInt8], [UInt8]) -> Bool

    package init(
        random: @escaping @Sendable (Int) -> [UInt8],
        sha256: @escaping @Sendable ([UInt8]) -> [UInt8],
        hmac: @escaping @Sendable ([UInt8], [UInt8]) -> [UInt8],
        secretsAreEqual: @escaping @Sendable ([UInt8], [UInt8]) -> Bool,
        seal: @escaping Cipher<[UInt8]>,
        open: @escaping Cipher<[UInt8]?>
    ) {
        self.seal = seal
        self.open = open
        self.random = random
        self.sha256 = sha256
        self.hmac = hmac
        self.secretsAreEqual = secretsAreEqual
    }

    package func randomID() -> RandomID {
        guard let id = RandomID(bytes: random(16)) else { preconditionFailure("the random source came up short") }
        return id
    }

    /// Shows that one side of this very connection holds a group key.
    func groupProof(key: [UInt8], exporter: [UInt8], byDialler: Bool) -> [UInt8] {
        hmac(key, Array((byDialler ? "earshot group dialler" : "earshot group listener").utf8) + exporter)
    }
}

extension Crypto {
    /// A guest has no key of its own. Its ID follows from its host's, so no other host can pose as that guest's.
    package func key(ofGuest tag: RandomID, at host: KeyID) -> KeyID {
        guard let key = KeyID(bytes: sha256(Array("earshot guest".utf8) + host.bytes + tag.bytes)) else {
            preconditionFailure("a digest has 32 bytes")
        }
        return key
    }
}
