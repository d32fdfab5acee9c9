import Earshot

enum ShowIdentity: Command {
    static let syntax = Syntax(name: "id", summary: "Print this device's name and peer ID")

    static func run(_ context: Context) async throws {
        try await context.withNode(listens: true) { node in
            let output = context.output
            if output.isJSON { return output.ready(node, text: "") }
            output.print("Name:    \(node.peer.name.escapedForDisplay)\nPeer ID: \(node.peer.id)")
        }
    }
}
