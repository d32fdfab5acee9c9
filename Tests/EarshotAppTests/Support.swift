import Earshot
import Foundation

@testable import EarshotApp

/// Goes when it is released.
struct ScratchFolder: ~Copyable {
    let path = NSTemporaryDirectory() + "earshot-app-\(UUID())"

    init() throws { try FileManager.default.createDirectory(atPath: path, withIntermediateDirectories: true) }

    deinit { try? FileManager.default.removeItem(atPath: path) }
}

/// One that has not been started, on loopback.
func withMessenger(_ body: (Messenger) async throws -> Void) async throws {
    let folder = try ScratchFolder()
    let settings = Messenger.Settings(
        consent: Consent(acceptance: .ask, groupKey: nil), home: folder.path, folder: folder.path)
    let options = Node.Options(home: .ephemeral, interfaces: ["lo"])
    try await withNode(service: "earshot-test", name: "kitchen", options: options) { node in
        try await body(Messenger(node: node, settings: settings))
    }
}
