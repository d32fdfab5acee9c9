import EarshotApp
import EarshotHTTP

extension HTTPResponse {
    /// One item of a transfer.
    static func download(item index: Int, of entry: Entry, for request: HTTPRequest) throws -> HTTPResponse {
        guard let items = entry.transfer?.items, items.indices.contains(index), items[index].canDownload,
            let path = items[index].path
        else { throw HTTPError.notFound }
        return try download(path, named: items[index].name, for: request, mayShow: true)
    }
}
