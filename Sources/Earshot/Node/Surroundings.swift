import EarshotPOSIX
import EarshotPlatform
import EarshotSystem

/// Where nodes get their platform and trust store: the only place that names a concrete platform. A simulation replaces it for the tasks that it runs.
package struct Surroundings: Sendable {
    package typealias Make = @Sendable (_ service: String, Node.Options) async throws -> (any Platform, any TrustStore)

    @TaskLocal package static var current = Surroundings { service, options in
        let folder = options.home.path(service: service)
        guard folder != "" else { throw EarshotError.invalid("The path of the home folder is empty.") }
        guard folder?.hasPrefix(Home.missing) != true else {
            throw EarshotError(
                .storage,
                "There is no home folder for the identity: HOME is not an absolute path, and the system lists none for this user. Set HOME, or give the node another home."
            )
        }
        do throws(PlatformError) { try POSIXPlatform.checkRoom() } catch { throw EarshotError(.system, error) }
        let usesSystemResponder = try options.discoveryInEffect() == .system
        return try await offload {
            do {
                let key: PrivateKey = try folder.map(IdentityFile.loadOrCreate(in:)) ?? PrivateKey()
                let store: any TrustStore = folder.map(FileTrustStore.init(folder:)) ?? MemoryTrustStore()
                return (
                    try POSIXPlatform(
                        key: key, chosenInterfaces: options.interfaces, usesSystemResponder: usesSystemResponder), store
                )
            } catch let error as PlatformError {
                throw EarshotError(.system, error)
            }
        }
    }

    let make: Make

    package init(make: @escaping Make) { self.make = make }

    /// Real hashes and randomness, for what belongs to no node.
    package static var cryptography: any Cryptography { OpenSSLCryptography() }

    /// Runs the handler when the process exits, while nodes still work.
    package static func atExit(_ handler: @escaping @convention(c) () -> Void) { beforeTLSEnds(atExit: handler) }
}
