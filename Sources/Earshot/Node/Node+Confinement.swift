import EarshotPlatform
import EarshotSystem

extension Node {
    /// For a listener of another protocol beside this node: whether a connection keeps to the chosen interfaces.
    @_spi(Listeners) public func mayServe(_ remoteHost: String, at localHost: String) -> Bool {
        guard chosenInterfaces != nil else { return true }
        guard let remote = IPAddress(text: remoteHost), let local = IPAddress(text: localHost) else { return false }
        return interfaces.current.map(\.interface).carry(
            from: remote, to: local, exit: engine.platform.interface(towards:))
    }
}
