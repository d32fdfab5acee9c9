import Glibc

extension HTTPResponse {
    private static let pictureSignatures: [(type: String, offset: Int, mark: [UInt8])] = [
        ("image/png", 0, [0x89] + "PNG\r\n".utf8), ("image/jpeg", 0, [0xFF, 0xD8, 0xFF]),
        ("image/gif", 0, Array("GIF8".utf8)), ("image/webp", 8, Array("WEBP".utf8)),
        ("image/avif", 4, Array("ftypavif".utf8)),
    ]

    /// A file from someone else. A browser is allowed to show it only if it starts as a raster picture does.
    public static func download(_ path: String, named fullName: String, mayShowPicture: Bool = false) throws
        -> HTTPResponse
    {
        guard let (file, size) = openRegularFile(path) else {
            throw HTTPError(404, "notFound", "The file has been moved or deleted.")
        }
        var start = [UInt8](repeating: 0, count: 16)
        _ = pread(file, &start, start.count, 0)
        let picture = pictureSignatures.first { mayShowPicture && start.dropFirst($0.offset).starts(with: $0.mark) }
        var response = HTTPResponse(
            .file(descriptor: file, range: 0..<size), type: picture?.type ?? "application/octet-stream")
        let name = fullName.utf8.split(separator: UInt8(ascii: "/")).last.map(Array.init) ?? []
        response.headers["Content-Disposition"] =
            "\(picture == nil ? "attachment" : "inline"); filename*=UTF-8''\(percentEncoded(name))"
        response.headers["Content-Security-Policy"] = "default-src 'none'; frame-ancestors 'none'; sandbox"
        return response
    }

    /// One of a page's own files, or the part of it that a `Range` header asks for. Safari plays no media without that.
    static func file(_ path: String, named name: String, range header: String?) throws -> HTTPResponse {
        guard let (file, size) = openRegularFile(path) else { throw HTTPError.notFound }
        let range = header.flatMap { byteRange($0, of: size) }
        var response = HTTPResponse(.file(descriptor: file, range: range ?? 0..<size), named: name)
        response.headers["Accept-Ranges"] = "bytes"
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

    private static func openRegularFile(_ path: String) -> (descriptor: Int32, size: Int64)? {
        // A pipe in its place must not block us.
        let file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)
        var status = stat()
        guard file >= 0, fstat(file, &status) == 0, status.st_mode & S_IFMT == S_IFREG, fcntl(file, F_SETFL, 0) == 0
        else {
            close(file)
            return nil
        }
        return (file, Int64(status.st_size))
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
