internal import CEarshotArchive
import EarshotFoundation
import EarshotHTTP
import EarshotLibC

/// Packs files into a zip archive, which every phone can open. It does not compress: photos and films would not shrink.
struct ZipArchive: ~Copyable {
    private let library: UnsafeMutableRawPointer
    private let archive: OpaquePointer

    private init() throws {
        guard let library = earshot_archive_library(), let archive = earshot_zip_new(library) else {
            throw HTTPError("failed", "An archive needs libarchive, which is not installed.")
        }
        (self.library, self.archive) = (library, archive)
    }

    deinit { earshot_zip_free(library, archive) }

    /// It blocks.
    static func write(_ paths: [String], to target: String) throws {
        let locale = earshot_character_locale(utf8Locale)
        let usual = uselocale(locale)
        defer {
            uselocale(usual)
            if let locale { freelocale(locale) }
        }
        do {
            let zip = try ZipArchive()
            try zip.check(earshot_zip_open(zip.library, zip.archive, target))
            try zip.add(paths, in: "")
            try zip.check(earshot_zip_close(zip.library, zip.archive))
        } catch {
            unlink(target)
            throw error
        }
    }

    /// Some programs that unpack take a backslash or a drive's colon for part of a path, and others print names as they are.
    static func safeName(_ name: some Sequence<Unicode.Scalar>) -> String {
        let isRisky = { (scalar: Unicode.Scalar) in
            scalar == "\\" || scalar == ":" || scalar.properties.generalCategory == .control
        }
        return String(String.UnicodeScalarView(name.map { isRisky($0) ? "_" : $0 }))
    }

    private func add(_ paths: [String], in folder: String) throws {
        var taken: Set<String> = []
        for path in paths.sorted() {
            var name = Self.safeName(path.unicodeScalars.split(separator: "/").last ?? "".unicodeScalars[...])
            while !taken.insert(name).inserted { name = "_" + name }
            let file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW)
            defer { close(file) }
            var status = stat()
            guard file >= 0, fstat(file, &status) == 0 else { throw HTTPError.notFound }
            let isFolder = status.st_mode & S_IFMT == S_IFDIR
            let (mode, size): (mode_t, Int64) =
                isFolder ? (S_IFDIR | 0o755, 0) : (S_IFREG | 0o644, Int64(status.st_size))
            try check(earshot_zip_begin(library, archive, folder + name, mode, size, status.modified.tv_sec))
            if isFolder {
                try add(
                    FileManager.default.contentsOfDirectory(atPath: path).map { "\(path)/\($0)" },
                    in: "\(folder)\(name)/")
            } else {
                try copy(from: file, count: Int(status.st_size))
            }
        }
    }

    private func copy(from file: Int32, count: Int) throws {
        var (block, left) = ([UInt8](repeating: 0, count: min(count, 256 << 10)), count)
        while left > 0 {
            let got = read(file, &block, min(block.count, left))
            guard got > 0 else { throw HTTPError("storage", "A file could not be read into the archive.") }
            try check(earshot_zip_write(library, archive, block, got))
            left -= got
        }
    }

    private func check(_ status: Int32) throws {
        guard status != ARCHIVE_OK else { return }
        let cause = earshot_zip_error(library, archive).map { String(cString: $0) } ?? "unknown"
        throw HTTPError(
            earshot_zip_errno(library, archive) == ENOSPC ? "diskFull" : "storage",
            "The archive could not be packed: \(cause).")
    }
}
