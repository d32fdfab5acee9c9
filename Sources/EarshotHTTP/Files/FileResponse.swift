import EarshotLibC

extension HTTPResponse {
    private static let signatures: [(type: String, offset: Int, mark: [UInt8])] = [
        ("image/png", 0, [0x89] + "PNG\r\n".utf8), ("image/jpeg", 0, [0xFF, 0xD8, 0xFF]),
        ("image/gif", 0, Array("GIF8".utf8)), ("image/webp", 8, Array("WEBP".utf8)),
        ("image/avif", 4, Array("ftypavif".utf8)), ("video/mp4", 4, Array("ftyp".utf8)),
        ("video/webm", 0, [0x1A, 0x45, 0xDF, 0xA3]),
    ]

    /// The part of its file that it holds.
    public var filePart: Range<Int64>? { if case .file(_, let range) = body { range } else { nil } }

    /// A file from someone else, or the part of it that the request asks for.
    /// - Parameters:
    ///   - path: Where it lies.
    ///   - fullName: Its last part is the download's name.
    ///   - request: For its `Range`.
    ///   - mayShow: Lets a browser show it, if both its name and its start are those of a raster picture or a film.
    public static func download(_ path: String, named fullName: String, for request: HTTPRequest, mayShow: Bool = false)
        throws -> HTTPResponse
    {
        guard var response = file(path, named: "", for: request), case .file(let file, _) = response.body else {
            throw HTTPError(404, "notFound", "The file has been moved or deleted.")
        }
        var start = [UInt8](repeating: 0, count: 16)
        _ = pread(file, &start, start.count, 0)
        let kind = MediaType.of(fullName).prefix(6)
        let shown = signatures.first {
            mayShow && $0.type.hasPrefix(kind) && start.dropFirst($0.offset).starts(with: $0.mark)
        }
        let name = fullName.utf8.split(separator: UInt8(ascii: "/")).last.map(Array.init) ?? []
        response.headers["Content-Type"] = shown?.type ?? "application/octet-stream"
        response.headers["Content-Disposition"] =
            "\(shown == nil ? "attachment" : "inline"); filename*=UTF-8''\(percentEncoded(name))"
        response.headers["Content-Security-Policy"] =
            "default-src 'none'; frame-ancestors 'none'; sandbox allow-downloads"
        return response
    }

    /// A regular file, or the part of it that `Range` asks for. With that a download resumes, and Safari plays media.
    static func file(_ path: String, named name: String, for request: HTTPRequest) -> HTTPResponse? {
        // A pipe in its place must not block us.
        let file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)
        var status = stat()
        guard file >= 0, fstat(file, &status) == 0, status.st_mode & S_IFMT == S_IFREG, fcntl(file, F_SETFL, 0) == 0
        else {
            close(file)
            return nil
        }
        let size = Int64(status.st_size)
        let version = Secret.digest(of: "\(status.st_ino) \(size) \(status.changed.tv_sec) \(status.changed.tv_nsec)")
        let tag = "\"\(version.prefix(32))\""
        // The rest of a file that has changed would not fit the start that the browser has.
        let range =
            request.headers["if-range"] ?? tag == tag
            ? request.headers["range"].flatMap { byteRange($0, of: size) } : nil
        var response = HTTPResponse(.file(descriptor: file, range: range ?? 0..<size), named: name)
        (response.headers["Accept-Ranges"], response.headers["ETag"]) = ("bytes", tag)
        guard let range else { return response }
        response.status = range.isEmpty ? 416 : 206
        response.headers["Content-Range"] =
            "bytes \(range.isEmpty ? "*" : "\(range.lowerBound)-\(range.upperBound - 1)")/\(size)"
        return response
    }

    /// Empty if none of it lies in the file. Nil for anything but one range of bytes, which RFC 9110 lets us ignore.
    static func byteRange(_ header: String, of size: Int64) -> Range<Int64>? {
        let ends = header.dropFirst(6).split(separator: "-", omittingEmptySubsequences: false)
        guard header.lowercased().hasPrefix("bytes="), ends.count == 2 else { return nil }
        switch (Int64(ends[0]), Int64(ends[1])) {
        case (let first?, let last?) where first <= last: return min(first, size)..<min(last, size - 1) + 1
        case (let first?, nil) where ends[1].isEmpty: return min(first, size)..<size
        case (nil, let count?) where ends[0].isEmpty: return max(0, size - count)..<size
        default: return nil
        }
    }
}

/// As in RFC 8187 and in addresses, so that no name can end its header.
public func percentEncoded(_ bytes: some Sequence<UInt8>) -> String {
    bytes.map { byte in
        let character = Character(Unicode.Scalar(byte))
        return character.isASCII && (character.isLetter || character.isNumber || "-._".contains(character))
            ? String(character) : "%\(byte.hex.uppercased())"
    }
    .joined()
}
