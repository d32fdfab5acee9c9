/// The types of the files that pages are made of. Browsers are told not to guess.
public enum MediaType {
    private static let texts = [
        "html": "text/html", "htm": "text/html", "css": "text/css", "js": "text/javascript", "mjs": "text/javascript",
        "json": "application/json", "map": "application/json", "webmanifest": "application/manifest+json",
        "svg": "image/svg+xml", "txt": "text/plain", "md": "text/plain", "ts": "text/plain", "csv": "text/csv",
        "vtt": "text/vtt",
    ]
    private static let others = [
        "png": "image/png", "jpg": "image/jpeg", "jpeg": "image/jpeg", "gif": "image/gif", "webp": "image/webp",
        "avif": "image/avif", "heic": "image/heic", "ico": "image/x-icon", "mp3": "audio/mpeg", "m4a": "audio/mp4",
        "ogg": "audio/ogg",
        "opus": "audio/ogg", "wav": "audio/wav", "mp4": "video/mp4", "m4v": "video/mp4", "mov": "video/quicktime",
        "webm": "video/webm", "woff": "font/woff",
        "woff2": "font/woff2", "ttf": "font/ttf", "otf": "font/otf", "wasm": "application/wasm",
        "pdf": "application/pdf",
    ]

    public static func of(_ name: String) -> String {
        let ending = name.split(separator: ".").last?.lowercased() ?? ""
        return texts[ending].map { "\($0); charset=utf-8" } ?? others[ending] ?? "application/octet-stream"
    }
}
