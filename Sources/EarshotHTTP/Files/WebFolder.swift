import Earshot
import EarshotFoundation
import EarshotLibC

/// An app's folder of web files. It serves nothing outside it, and no name that starts with a dot.
public struct WebFolder: Sendable {
    /// With no symbolic link in it, and a slash at its end.
    private let root: String
    private let policy: String?

    /// - Parameters:
    ///   - path: It must hold an `index.html`.
    ///   - policy: Replaces the content security policy.
    public init(_ path: String, policy: String?) throws {
        guard let real = Self.realPath(of: path + "/."), !path.isEmpty else {
            let place = path.hasPrefix("/") ? "" : " in \(FileManager.default.currentDirectoryPath)"
            throw EarshotError(.invalidArgument, "There is no folder \"\(path)\"\(place).".escapedForDisplay)
        }
        (root, self.policy) = (real + "/", policy)
        guard resolve(["index.html"]) != nil else {
            throw EarshotError(
                .invalidArgument,
                "The folder \(real) has no index.html, in lower case, for guests to open.".escapedForDisplay)
        }
    }

    public func answer(_ request: HTTPRequest) throws -> HTTPResponse {
        var names = Array(request.path)
        if names.last == "" { names[names.count - 1] = "index.html" }
        guard request.method == "GET", let name = names.last, let path = resolve(names) else {
            throw HTTPError.notFound
        }
        if Self.realPath(of: path + "/.") != nil { return .redirect(to: "./\(percentEncoded(name.utf8))/") }
        var (response, scripts): (HTTPResponse, [ArraySlice<UInt8>])
        if MediaType.of(name).hasPrefix("text/html") {
            guard let page = FileManager.default.contents(atPath: path).map(Array.init) else {
                throw HTTPError.notFound
            }
            (response, scripts) = (HTTPResponse(.bytes(page), named: name), Self.inlineScripts(in: page))
        } else {
            guard let file = HTTPResponse.file(path, named: name, for: request) else { throw HTTPError.notFound }
            (response, scripts) = (file, [])
        }
        response.headers["Content-Security-Policy"] = policy ?? Self.policy(allowing: scripts)
        return response
    }

    private func resolve(_ names: [String]) -> String? {
        let isHidden = { (name: String.UTF8View.SubSequence) in name.first == UInt8(ascii: ".") }
        guard names.allSatisfy({ !$0.isEmpty && !isHidden($0.utf8[...]) && !$0.utf8.contains(0) }),
            let real = Self.realPath(of: root + names.joined(separator: "/")), real.utf8.starts(with: root.utf8),
            !real.utf8.dropFirst(root.utf8.count).split(separator: UInt8(ascii: "/")).contains(where: isHidden)
        else { return nil }
        return real
    }

    private static func realPath(of path: String) -> String? {
        guard let real = realpath(path, nil) else { return nil }
        defer { free(real) }
        return String(cString: real)
    }

    /// The page's own scripts run, and none that a guest's words might add through `innerHTML`.
    private static func policy(allowing scripts: [ArraySlice<UInt8>]) -> String {
        let hashes = scripts.map { " 'sha256-\(Data(sha256(Array($0))).base64EncodedString())'" }.joined()
        return "default-src 'self' data: blob:; script-src 'self' 'wasm-unsafe-eval'\(hashes); "
            + "style-src 'self' 'unsafe-inline'; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    }

    /// What may stand between a script's tags, as a browser hashes it: with every line ended by a line feed alone.
    static func inlineScripts(in page: [UInt8]) -> [ArraySlice<UInt8>] {
        let text = page.replacing([0x0D, 0x0A], with: [0x0A]).replacing([0x0D], with: [0x0A])
        let lowered = text.map { (0x41...0x5A).contains($0) ? $0 | 0x20 : $0 }
        return lowered.ranges(of: "<script".utf8).compactMap { tag in
            guard let start = lowered[tag.upperBound...].firstIndex(of: UInt8(ascii: ">")).map({ $0 + 1 }),
                let end = lowered[start...].firstRange(of: "</script".utf8)?.lowerBound, start < end
            else { return nil }
            return text[start..<end]
        }
    }
}
