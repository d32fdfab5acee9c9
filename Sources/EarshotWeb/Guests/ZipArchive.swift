internal import CEarshotArchive
import EarshotHTTP
import FoundationEssentials
import Glibc

/// Packs files into a zip archive, which every phone can open. It does not compress: photos and films would not shrink.
struct ZipArchive: ~Copyable {
    private let archive = archive_write_new()

    deinit { archive_write_free(archive) }

    /// It blocks.
    static func write(_ paths: [String], to target: String) throws {
        let locale = earshot_utf8_locale()
        let usual = uselocale(locale)
        defer {
            uselocale(usual)
            if let locale { freelocale(locale) }
        }
        do {
            let zip = ZipArchive()
            try zip.check(archive_write_set_format_zip(zip.archive))
            try zip.check(archive_write_set_options(zip.archive, "compression=store,hdrcharset=UTF-8"))
            try zip.check(archive_write_open_filename(zip.archive, target))
            try zip.add(paths, in: "")
            try zip.check(archive_write_close(zip.archive))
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
            let entry = archive_entry_new()
            defer { archive_entry_free(entry) }
            let isFolder = status.st_mode & S_IFMT == S_IFDIR
            archive_entry_set_pathname(entry, folder + name)
            archive_entry_set_mode(entry, isFolder ? S_IFDIR | 0o755 : S_IFREG | 0o644)
            archive_entry_set_size(entry, isFolder ? 0 : Int64(status.st_size))
            archive_entry_set_mtime(entry, status.st_mtim.tv_sec, 0)
            try check(archive_write_header(archive, entry))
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
            if archive_write_data(archive, block, got) != got { try check(ARCHIVE_FATAL) }
            left -= got
        }
    }

    private func check(_ status: Int32) throws {
        guard status != ARCHIVE_OK else { return }
        let cause = archive_error_string(archive).map { String(cString: $0) } ?? "unknown"
        throw HTTPError(
            archive_errno(archive) == ENOSPC ? "diskFull" : "storage", "The archive could not be packed: \(cause).")
    }
}
