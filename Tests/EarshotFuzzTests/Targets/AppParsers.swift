import Earshot
import EarshotFoundation

@testable import EarshotApp
@testable import EarshotGuests
@testable import EarshotHTTP

extension FuzzTarget.Parser {
    static let uploadPath = Self {
        ["photo.jpg", "trip/day 1/é.txt", "trip/empty/", "a/\u{301}b/..."].map { Array($0.utf8) }
    } check: { input in
        guard let path = try? UploadPath(input) else { return }
        try ensure(Array((path.text + (path.isFolder ? "/" : "")).utf8) == input, "a path reads back")
        try ensure(!path.parts.isEmpty && input.count <= HTTPLimits.pathInUpload, "a path is bounded")
        for part in path.parts.map({ Array($0.utf8) }) {
            try ensure((1...255).contains(part.count) && !part.contains { $0 == 0 || $0 == 0x2F }, "a part is a name")
            try ensure(part != [0x2E] && part != [0x2E, 0x2E], "a path cannot lead out")
        }
    }

    /// What a browser posts to its host.
    static let pageReport = Self {
        let commands = #"{"type":"send","name":"k","json":"{}"},{"type":"answer","event":1,"bytes":"AAE="},{"type":7}"#
        let report =
            #"{"page":"p","run":"r","received":1,"verdicts":[{"event":1}],"first":1,"commands":[\#(commands)]}"#
        return [Array(report.utf8)]
    } check: { input in
        for each in (try? JSONDecoder().decode(PageReport.self, from: Data(input)))?.commands ?? [] {
            guard let name = try? each.get().checkedName() else { continue }
            try ensure(name.utf8.count <= 200 && !name.utf8.starts(with: "earshot.".utf8), "a guest's kind is its own")
        }
    }

    static let byteRange = Self.text(["bytes=0-99", "bytes=500-", "bytes=-20"]) { text in
        guard let range = HTTPResponse.byteRange(text, of: 1000) else { return }
        try ensure(range.lowerBound >= 0 && range.upperBound <= 1000, "a range lies in its file")
    }

    /// The context of an invitation for files, which a stranger writes and a prompt shows.
    static let fileSummary = Self {
        [Array(#"{"names":["a","b\u001b"],"itemCount":4,"fileCount":9,"entryCount":300,"byteCount":123456}"#.utf8)]
    } check: { input in
        guard let summary = try? JSONDecoder().decode(FileSummary.self, from: Data(input)) else { return }
        try ensure(summary.label.isSafeToDisplay && summary.label.utf8.count < 2000, "a prompt is safe and short")
    }

    /// The `transfer` column of the history.
    static let historyTransfer = Self {
        let item =
            #"{"name":"a","size":5,"isFolder":false,"isPicture":true,"canDownload":true,"path":"/a","sentAs":"b"}"#
        return [Array(#"{"fileCount":1,"itemCount":7,"bytes":5,"total":5368709120,"items":[\#(item)]}"#.utf8)]
    } check: { input in
        guard let transfer = try? JSONDecoder().decode(Transfer.self, from: Data(input)) else { return }
        try ensure(transfer.label.isSafeToDisplay, "a label is safe to display")
        let store = try EntryStore(path: nil)
        try store.insert(
            Entry(conversation: .group, direction: .incoming, sender: "", status: .delivered, transfer: transfer))
        try ensure(try store.entry(0)?.transfer == transfer, "a transfer reads back from the history")
    }

    static let conversationID = Self.text(["group", "guest-7", samplePeerID]) { text in
        guard let id = ConversationID(text) else { return }
        try ensure(ConversationID(id.description) == id, "a conversation's ID reads back")
    }
}
