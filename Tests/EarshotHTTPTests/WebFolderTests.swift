import Earshot
import Foundation
import Testing

@testable import EarshotHTTP

struct WebFolderTests {
    private func withFolder(page: String = "", _ body: ((String) throws -> HTTPResponse) throws -> Void) throws {
        let scratch = try ScratchFolder()
        let (files, web) = (FileManager.default, "\(scratch.path)/web")
        for folder in ["web/sub", "web/.git", "web2"] {
            try files.createDirectory(atPath: "\(scratch.path)/\(folder)", withIntermediateDirectories: true)
        }
        for name in ["secret", "web2/secret", "web/.env", "web/.git/config", "web/A.CSS", "web/index.html"] {
            try Data(page.utf8).write(to: URL(filePath: "\(scratch.path)/\(name)"))
        }
        for (link, target) in [("out", "../secret"), ("beside", "../web2"), ("in.css", "A.CSS"), ("shy", ".env")] {
            try files.createSymbolicLink(atPath: "\(web)/\(link)", withDestinationPath: target)
        }
        mkfifo("\(web)/pipe", 0o600)
        let (folder, end) = (try WebFolder(web, policy: nil), SocketEnd(of: -1, isLocal: true))
        try body { path in
            let names = path.split(separator: "/", omittingEmptySubsequences: false).map(String.init)
            let response = try folder.answer(
                HTTPRequest(method: "GET", path: names[...], query: [:], headers: [:], local: end, remote: end))
            if case .file(let descriptor, _) = response.body { close(descriptor) }
            return response
        }
    }

    @Test(arguments: [
        "../secret", "sub/../../secret", "out", "beside/secret", ".env", ".git/config", "shy", "/etc/passwd", "pipe",
        "A.CSS\0", "sub/", "nothing",
    ])
    func nothingOutsideItOrHiddenIsServed(path: String) throws {
        try withFolder { get in #expect(#expect(throws: HTTPError.self) { try get(path) }?.status == 404) }
    }

    @Test func whatIsInItIsServedWithItsType() throws {
        try withFolder { get in
            let types = try ["", "A.CSS", "in.css"].map { try get($0).headers["Content-Type"] }
            #expect(types == ["html", "css", "css"].map { "text/\($0); charset=utf-8" })
            #expect(try get("sub").headers["Location"] == "./sub/")
        }
    }

    @Test(arguments: ["<script>a\nb</script>", "\u{FEFF}<SCRIPT type=module>a\r\nb</Script >", "<script>a\rb</script>"])
    func aPagesOwnScriptIsAllowedHoweverItWasSaved(page: String) throws {
        try withFolder(page: page) { get in
            let policy = try get("").headers["Content-Security-Policy"]
            #expect(policy?.contains("'sha256-fhj3NzEbLcOy8mndeDlrA1HxT7Zu+oefdoyyMYGIPHg='") == true)
        }
    }

    @Test func aFolderWithNoPageIsRefusedAtOnce() throws {
        let scratch = try ScratchFolder()
        for (path, cause) in [(scratch.path, "no index.html"), (scratch.path + "/gone", "no folder")] {
            #expect(
                #expect(throws: EarshotError.self) { try WebFolder(path, policy: nil) }?.message.contains(cause) == true
            )
        }
    }

    @Test func aRangeStaysWithinItsFile() {
        let expected: [String: Range<Int64>?] = [
            "bytes=0-1": 0..<2, "bytes=5-": 5..<10, "bytes=-3": 7..<10, "bytes=-99": 0..<10, "bytes=10-": 10..<10,
            "bytes=2-9223372036854775807": 2..<10, "bytes=20-30": 10..<10, "bytes=3-2": nil, "bytes=0-1,4-5": nil,
            "lines=0-1": nil, "bytes=-": nil,
        ]
        for (header, range) in expected { #expect(HTTPResponse.byteRange(header, of: 10) == range, "\(header)") }
    }
}
