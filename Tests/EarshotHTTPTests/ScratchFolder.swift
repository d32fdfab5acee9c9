import Foundation

/// Goes when it is released.
struct ScratchFolder: ~Copyable {
    let path = NSTemporaryDirectory() + "earshot-web-\(UUID())"

    init() throws { try FileManager.default.createDirectory(atPath: path, withIntermediateDirectories: true) }

    deinit { try? FileManager.default.removeItem(atPath: path) }
}
