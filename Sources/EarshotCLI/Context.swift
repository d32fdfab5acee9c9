import Earshot
import EarshotApp
import EarshotFoundation

#if os(Linux)
    import EarshotBluetooth
#endif

/// The options that every command has, checked, and the node that they describe.
struct Context: Sendable {
    private(set) var arguments: Arguments
    private(set) var output: Output
    private(set) var console: Console
    let signals: Signals
    let name: String
    let service: String
    /// Nil for a throw-away identity.
    let home: String?
    let consent: Consent
    let direct: DirectWiFiOption
    private let port: UInt16?

    init(arguments: Arguments, output: Output) throws {
        self.arguments = arguments
        self.output = output
        console = Console(output: output)
        signals = Signals(output: output)
        direct = try DirectWiFiOption(arguments: arguments, output: output)
        name = arguments.text(.name) ?? Node.deviceName
        service = arguments.text(.service) ?? "earshot"
        port = try arguments.number(.port, in: 0...65_535).map(UInt16.init)
        _ = try arguments.seconds(.timeout)
        let acceptance = try arguments.value(.accept, expecting: "ask, paired or all", Consent.Acceptance.init) ?? .ask
        if arguments.has(.ephemeral), arguments.has(.home) {
            throw CommandError.usage("Give --home or --ephemeral, not both.")
        }
        if arguments.has(DirectWiFiOption.option), arguments.has(.noBluetooth) {
            throw CommandError.usage(
                "Give --direct or --no-bluetooth, not both: direct Wi-Fi is agreed over Bluetooth.")
        }
        if arguments.has(.keyFile), acceptance == .paired {
            throw CommandError.usage("Give --key-file or --accept paired, not both: the key alone decides who gets in.")
        }
        let variable = ProcessInfo.processInfo.environment["EARSHOT_HOME"].flatMap { $0.isEmpty ? nil : $0 }
        let given = try arguments.value(.home, expecting: "a folder") { $0.isEmpty ? nil : $0 }
        home = arguments.has(.ephemeral) ? nil : (given ?? variable).map(expandingHome) ?? Home.userFolder
        let keyFile = arguments.text(.keyFile).map(expandingHome)
        consent = Consent(acceptance: acceptance, groupKey: try keyFile.map(KeyFile.read))
    }

    var timeout: Duration { (try? arguments.seconds(.timeout)) ?? .seconds(30) }

    /// Nil is all that are fit.
    var interfaces: [String]? {
        Node.Options(interfaces: arguments.values[.interface]?.flatMap { $0.split(separator: ",").map(String.init) })
            .interfaces
    }

    func discovery() throws -> Node.Discovery {
        var options = Node.Options()
        options.discovery = try arguments.value(
            .discovery, expecting: "built-in or system", Node.Discovery.init(typed:))
        return try options.discoveryInEffect()
    }

    /// The service's own, for a command that a client has it run.
    func forClient(_ arguments: Arguments, output: Output, console: Console) -> Context {
        var context = self
        (context.arguments, context.output, context.console) = (arguments, output, console)
        return context
    }

    /// For commands that change whom this device trusts, which a throw-away identity would forget at once.
    func trustStore() throws -> FileTrustStore {
        guard let home else {
            throw CommandError.usage("With --ephemeral nothing is kept, so there are no paired devices.")
        }
        try requireHome()
        return FileTrustStore(folder: home)
    }

    /// Runs `body` with a node that follows Ctrl-Z and `fg`, and says goodbye properly even after Ctrl-C.
    /// - Parameter listens: If not, the node leaves the identity's usual port to those that do.
    func withNode<Result>(listens: Bool, _ body: (Node) async throws -> Result) async throws -> Result {
        try requireHome()
        var options = Node.Options(
            home: home.map(Home.folder) ?? .ephemeral, interfaces: interfaces, port: port ?? (listens ? nil : 0))
        options.isHidden = arguments.has(Chat.hidden)
        options.discovery = try discovery()
        options.usesRelays = !arguments.has(.noRelay)
        options.logging.handler = output.log
        if arguments.has(.verbose) { options.logging.level = min(options.logging.level, .debug) }
        #if os(Linux)
            // Choosing interfaces promises where packets go.
            if !arguments.has(.noBluetooth), options.interfaces == nil { options.transports = [.bluetooth] }
        #endif
        let node = try await Node.start(service: service, name: name, options: options)
        signals.follow(node)
        warnOfMissingInterfaces(node)
        let watch = Task { await warnOfDiscoveryProblems(node) }
        defer { watch.cancel() }
        let result: Swift.Result<Result, any Error>
        do { result = .success(try await body(node)) } catch { result = .failure(error) }
        await Task { await node.shutdown() }.value
        // Only now, since the goodbyes may travel over it.
        await direct.close()
        return try result.get()
    }

    func requireHome() throws {
        guard home == Home.userFolder, !Home.hasUserFolder else { return }
        throw CommandError(
            code: "storage",
            message:
                "There is no home folder for this device's identity: HOME is not an absolute path, and the system lists none for this user. Set HOME, or give --home DIR or --ephemeral."
        )
    }

    private func warnOfDiscoveryProblems(_ node: Node) async {
        var told: Set<String> = []
        for await interfaces in node.interfaces {
            let problems = Set(interfaces.compactMap(\.discoveryProblem))
            for problem in problems.subtracting(told).sorted() {
                let names = interfaces.filter { $0.discoveryProblem == problem }.map(\.name).joined(separator: ", ")
                output.warning(
                    "noDiscovery",
                    "Discovery is hindered on \(names.escapedForDisplay): \(problem). Devices may not find each other by name, but links and addresses work. It keeps trying."
                )
            }
            told.formUnion(problems)
        }
    }

    private func warnOfMissingInterfaces(_ node: Node) {
        let present = node.interfaces.current.map(\.name)
        for name in node.chosenInterfaces ?? [] where !present.contains(name) {
            let message =
                "There is no interface \"\(name)\" yet; it is used if it appears. There are: \(present.joined(separator: ", "))."
            output.warning("noInterface", message.escapedForDisplay)
        }
    }
}
