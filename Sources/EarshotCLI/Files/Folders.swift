import FoundationEssentials

func absolutePath(_ path: String) -> String {
    path.hasPrefix("/") ? path : URL(filePath: path, relativeTo: .currentDirectory()).standardized.path
}

var userHome: String {
    ProcessInfo.processInfo.environment["HOME"].flatMap { $0.isEmpty ? nil : $0 } ?? URL.homeDirectory.path
}

/// The desktop's Downloads folder, which has another name in most languages.
func downloadsFolder() -> String {
    let environment = ProcessInfo.processInfo.environment
    if let folder = environment["XDG_DOWNLOAD_DIR"], folder.hasPrefix("/") { return folder }
    let configuration = environment["XDG_CONFIG_HOME"].flatMap { $0.hasPrefix("/") ? $0 : nil } ?? "\(userHome)/.config"
    let settings = (try? String(contentsOfFile: "\(configuration)/user-dirs.dirs", encoding: .utf8)) ?? ""
    return downloadsFolder(inSettings: settings, home: userHome) ?? "\(userHome)/Downloads"
}

/// Reads `user-dirs.dirs`. The home folder itself means "none" there, and is no place for a stranger's dot files.
func downloadsFolder(inSettings settings: String, home: String) -> String? {
    let key = "XDG_DOWNLOAD_DIR=\""
    let lines = settings.split(whereSeparator: \.isNewline).map { $0.drop { $0.isWhitespace || $0 == "\u{FEFF}" } }
    guard let line = lines.last(where: { $0.hasPrefix(key) }) else { return nil }
    let value = words(in: String(line.dropFirst(key.count - 1))).first ?? ""
    let path = value.hasPrefix("$HOME") ? home + value.dropFirst("$HOME".count) : value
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
