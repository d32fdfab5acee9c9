import EarshotLibC

// With POSIX alone, no file system is taken at its word: each file is synced by itself, and a large one is read twice.
extension OpenFile {
    package var isOnNativeFileSystem: Bool { false }
    package var hasWriters: Bool? { nil }

    /// POSIX cannot start a sync without waiting for it, so that is left to the kernel's own schedule.
    package func beginSync(of count: Int, at offset: Int64) {}

    package func writeOut(_ range: Range<Int64>) throws(FileError) { try flush() }

    package func syncFileSystem() throws(FileError) {
        EarshotLibC.sync()
        try sync()
    }
}
