import Earshot
import EarshotApp
import EarshotLocalSend

extension Option {
    static let localSend = Option(name: "localsend", help: "Also speak with devices that run LocalSend")
    static let plainHTTP = Option(
        name: "allow-http", help: "With --localsend, also send to one that has encryption switched off")
    static let pin = Option(
        name: "pin", value: "PIN", help: "For a LocalSend device that wants one (or EARSHOT_PIN; else it asks)")
}

extension Context {
    /// Runs `body` with LocalSend if that was asked for, and stops that even after Ctrl-C.
    func withLocalSend<Result>(
        beside node: Node, owner: (any LocalSendGate.Owner)? = nil, _ body: (LocalSend?) async throws -> Result
    )
        async throws -> Result
    {
        guard arguments.has(.localSend) else { return try await body(nil) }
        try LocalSendGate.requireNoGroupKey(in: consent)
        let gate = try owner.map {
            try LocalSendGate(
                node: node, consent: consent, folder: FileReceiver.folder(in: arguments),
                largest: FileReceiver.largest(in: arguments), owner: $0)
        }
        let localSend = try await LocalSend(node: node, recipient: gate)
        let result: Swift.Result<Result, any Error>
        do { result = .success(try await body(localSend)) } catch { result = .failure(error) }
        await Task { await localSend.stop() }.value
        return try result.get()
    }
}
