import Earshot
import EarshotFoundation
import EarshotHTTP

@testable import EarshotLocalSend

extension FuzzTarget {
    /// What a LocalSend device announces and offers.
    static let localSend = FuzzTarget(
        name: "localsend",
        parsers: [
            Parser(seeds: { [Array(info.utf8)] }, check: checkInfo),
            Parser(seeds: { offers.map { Array($0.utf8) } }, check: checkOffer),
        ])

    private static let info =
        #"{"alias":"Nice é","version":"2.1","fingerprint":"AB","port":53317,"protocol":"https","announce":true}"#

    private static var offers: [String] {
        let sum = String(repeating: "aB", count: 32)
        let file =
            #"{"id":"1","fileName":"a/b.c","size":5,"sha256":"\#(sum)","metadata":{"modified":"2020-09-13T12:26:40.5Z"}}"#
        let files = [
            #""1":\#(file),"2":\#(file),"3":{"fileName":"a","size":9223372036854775000}"#,
            #""1":{"fileName":"t","size":2,"fileType":"text/plain","preview":"hi"}"#,
        ]
        return files.map { #"{"info":\#(info),"files":{\#($0)}}"# }
    }

    private static func checkInfo(_ input: [UInt8]) throws {
        guard let info = try? JSONDecoder().decode(DeviceInfo.self, from: Data(input)) else { return }
        try ensure(Node.isValid(name: info.name), "an alias becomes a name")
    }

    private static func checkOffer(_ input: [UInt8]) throws {
        guard let offer = try? CheckedOffer(Data(input)) else { return }
        let paths = offer.files.values.map(\.path)
        try ensure(offer.byteCount >= 0 && (offer.text == nil) != paths.isEmpty, "an offer is a text or files")
        try ensure(Set(paths).count == paths.count, "no two files have one path")
        for path in paths {
            try ensure(try UploadPath(Array(path.joined(separator: "/").utf8)).parts == path, "a path cannot lead out")
            try ensure(!paths.contains { $0.count > path.count && $0.starts(with: path) }, "no file is a folder too")
        }
    }
}
