import Earshot
import EarshotApp
import EarshotFoundation
import EarshotLibC

func absolutePath(_ typed: String) -> String {
    let path = pathAsMeant(expandingHome(typed))
    return path.hasPrefix("/")
        ? path : URL(filePath: "\(FileManager.default.currentDirectoryPath)/\(path)").standardized.path
}

/// A path as desktops and clipboards hand it over: a `file://` URL, or with a stray slash or space at its end. One that
/// exists is taken as it stands.
func pathAsMeant(_ typed: String) -> String {
    guard access(typed, F_OK) != 0 else { return typed }
    var path = withoutStraySpace(typed)
    if let url = URL(string: path), url.scheme?.lowercased() == "file",
        ["", "localhost", ProcessInfo.processInfo.hostName.lowercased()].contains(url.host()?.lowercased() ?? "")
    {
        path = url.path(percentEncoded: false)
    }
    while path.count > 1, path.hasSuffix("/") { path.removeLast() }
    return path
}

func pathAsMeant(bytes: [UInt8]) -> [UInt8] {
    String(validating: bytes, as: UTF8.self).map { Array(pathAsMeant($0).utf8) } ?? bytes
}

func withoutStraySpace(_ text: String) -> String {
    String(text.drop(while: \.isWhitespace).reversed().drop(while: \.isWhitespace).reversed())
}

/// Better now than after a sender has been kept waiting.
func requireWritable(_ folder: String) throws {
    try? FileManager.default.createDirectory(atPath: folder, withIntermediateDirectories: true)
    guard access("\(folder)/.", W_OK) != 0 else { return }
    throw CommandError(
        code: "storage",
        message:
            "Cannot store files in \(folder.escapedForDisplay): \(describe(errno: errno)). Choose another folder with --to."
    )
}

/// For a path that no shell has seen, such as one after `=` or in a service's settings.
func expandingHome(_ path: String) -> String {
    path == "~" || path.hasPrefix("~/") ? userHome + path.dropFirst() : path
}

/// The paths in a line that no shell has seen. A name that exists is taken as it stands, with its spaces or stars.
func paths(typed line: String, in folder: String) -> [String] {
    let whole = { (typed: String, folder: String) in
        let path = expandingHome(typed)
        return pathAsMeant(path.hasPrefix("/") || path.lowercased().hasPrefix("file:") ? path : "\(folder)/\(path)")
    }
    if access(whole(line, folder), F_OK) == 0 { return [whole(line, folder)] }
    return words(in: line).flatMap { typed in
        let (word, pattern) = (
            whole(typed, folder), whole(typed, folder.map { "*?[\\".contains($0) ? "\\\($0)" : "\($0)" }.joined())
        )
        var matches = glob_t()
        defer { globfree(&matches) }
        guard access(word, F_OK) != 0, glob(pattern, 0, nil, &matches) == 0 else { return [word] }
        return (0..<Int(matches.gl_pathc)).compactMap { matches.gl_pathv[$0].map { String(cString: $0) } }
    }
}

/// For a user with no home it is a path that nobody can make, and never the current folder.
var userHome: String {
    if let home = ProcessInfo.processInfo.environment["HOME"], home.hasPrefix("/") { return home }
    let listed = getpwuid(geteuid())?.pointee.pw_dir.map { String(cString: $0) }
    return listed.flatMap { $0.hasPrefix("/") ? $0 : nil } ?? noHome
}

private let noHome = "/dev/null"

/// The desktop's Downloads folder, which has another name in most languages.
func downloadsFolder() -> String {
    let environment = ProcessInfo.processInfo.environment
    if let folder = environment["XDG_DOWNLOAD_DIR"], folder.hasPrefix("/") { return folder }
    let configuration = environment["XDG_CONFIG_HOME"].flatMap { $0.hasPrefix("/") ? $0 : nil } ?? "\(userHome)/.config"
    let settings = String(
        decoding: FileManager.default.contents(atPath: "\(configuration)/user-dirs.dirs") ?? Data(), as: UTF8.self)
    let usual = userHome == noHome ? absolutePath("Downloads") : "\(userHome)/Downloads"
    return downloadsFolder(inSettings: settings, home: userHome) ?? usual
}

/// Reads `user-dirs.dirs`. The home folder itself means "none" there, and is no place for a stranger's dot files.
func downloadsFolder(inSettings settings: String, home: String) -> String? {
    let key = "XDG_DOWNLOAD_DIR="
    let lines = settings.split(whereSeparator: \.isNewline).map { $0.drop { $0.isWhitespace || $0 == "\u{FEFF}" } }
    guard let line = lines.last(where: { $0.hasPrefix(key) }) else { return nil }
    let value = words(in: String(line.dropFirst(key.count))).first ?? ""
    let path = ["$HOME", "${HOME}"].first(where: value.hasPrefix).map { home + value.dropFirst($0.count) } ?? value
    return path.hasPrefix("/") && path.split(separator: "/") != home.split(separator: "/") ? path : nil
}

/// Splits at white space as a shell does, with quotes and backslashes. A terminal writes a dropped file's path that way.
func words(in line: String) -> [String] {
    var words: [String] = []
    var (word, quote): (String?, Character?) = (nil, nil)
    var rest = line[...]
    while let character = rest.popFirst() {
        if character == quote {
            quote = nil
        } else if character == "\\", quote != "'", let escaped = rest.popFirst() {
            word = (word ?? "") + [escaped]
        } else if quote == nil, character == "'" || character == "\"" {
            (word, quote) = (word ?? "", character)
        } else if quote == nil, character.isWhitespace {
            words += [word.take()].compactMap(\.self)
        } else {
            word = (word ?? "") + [character]
        }
    }
    return words + [word].compactMap(\.self)
}
