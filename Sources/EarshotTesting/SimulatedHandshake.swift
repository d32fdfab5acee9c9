import EarshotPlatform

/// Stands in for TLS inside a tunnel: each end says its key, the dialler with a secret for both. Nothing is encrypted.
final class SimulatedHandshake: SecureSession {
    private static let keySize = 32

    private let ownKey: [UInt8]
    /// Nil at the listener.
    private let meantKey: [UInt8]?
    private var exporter: [UInt8]
    /// What has come of the other end's first words. Nil once they are whole.
    private var greeting: [UInt8]? = []

    init(ownKey: [UInt8], meantKey: [UInt8]?, world: World) {
        (self.ownKey, self.meantKey, exporter) = (ownKey, meantKey, world.random(count: Self.keySize))
    }

    func receive(_ bytes: [UInt8], replies: inout [UInt8]) -> [StreamEvent] {
        guard let start = greeting else { return [.received(bytes)] }
        if bytes.isEmpty, meantKey != nil { replies += ownKey + exporter }
        let (whole, size) = (start + bytes, meantKey == nil ? 2 * Self.keySize : Self.keySize)
        greeting = whole.count < size ? whole : nil
        guard greeting == nil, case let key = Array(whole.prefix(Self.keySize)) else { return [] }
        guard meantKey ?? key == key else { return [.closed(.wrongKey(key))] }
        if meantKey == nil { (exporter, replies) = (Array(whole[Self.keySize..<size]), replies + ownKey) }
        return [.secured(keyDigest: key, exporter: exporter)]
            + (whole.count > size ? [.received(Array(whole[size...]))] : [])
    }

    func encrypt(_ plaintext: [UInt8], into records: inout [UInt8]) -> StreamFault? {
        records += plaintext
        return nil
    }
}
