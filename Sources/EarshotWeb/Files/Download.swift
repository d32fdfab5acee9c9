import EarshotApp
import Glibc

extension HTTPResponse {
    private static let pictureSignatures: [(type: String, offset: Int, mark: [UInt8])] = [
        ("image/png", 0, [0x89] + "PNG\r\n".utf8), ("image/jpeg", 0, [0xFF, 0xD8, 0xFF]),
        ("image/gif", 0, Array("GIF8".utf8)), ("image/webp", 8, Array("WEBP".utf8)),
        ("image/avif", 4, Array("ftypavif".utf8)),
    ]

    /// A file from someone else. A browser is allowed to show it only if it starts as a raster picture does.
    static func download(item index: Int, of entry: Entry) throws -> HTTPResponse {
        guard let items = entry.transfer?.items, items.indices.contains(index), items[index].canDownload,
            let path = items[index].path
        else { throw HTTPError.notFound }
        let item = items[index]
        // A pipe in its place must not block us.
        let file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)
        var status = stat()
        guard file >= 0, fstat(file, &status) == 0, status.st_mode & S_IFMT == S_IFREG, fcntl(file, F_SETFL, 0) == 0
        else {
            close(file)
            throw HTTPError(404, "notFound", "The file has been moved or deleted.")
        }
        var start = [UInt8](repeating: 0, count: 16)
        _ = pread(file, &start, start.count, 0)
        let picture = pictureSignatures.first { item.isPicture && start.dropFirst($0.offset).starts(with: $0.mark) }
        var response = HTTPResponse(
            .file(descriptor: file, size: Int64(status.st_size)), type: picture?.type ?? "application/octet-stream")
        let name = item.name.utf8.split(separator: UInt8(ascii: "/")).last.map(Array.init) ?? []
        response.headers["Content-Disposition"] =
            "\(picture == nil ? "attachment" : "inline"); filename*=UTF-8''\(name.map(percentEncoded).joined())"
        response.headers["Content-Security-Policy"] = "default-src 'none'; frame-ancestors 'none'; sandbox"
        return response
    }

    /// RFC 8187, so that no name can end its header.
    private static func percentEncoded(_ byte: UInt8) -> String {
        let character = Character(Unicode.Scalar(byte))
        return character.isASCII && (character.isLetter || character.isNumber || "-._".contains(character))
            ? String(character) : "%\(byte.hex.uppercased())"
    }
}
