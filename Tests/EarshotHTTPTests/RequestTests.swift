import Testing

@testable import EarshotHTTP

struct RequestTests {
    @Test(arguments: ["", "/etc/passwd", "a//b", "../a", "a/./b", "a/../../b", "a\0b", "../\u{301}a", "/"])
    func anUploadCannotLeaveItsFolder(path: String) {
        #expect(throws: HTTPError.self) { try UploadPath(Array(path.utf8)) }
    }

    @Test func anUploadKeepsAnyLegalName() throws {
        #expect(try UploadPath(Array("a b/\u{301}<c>\\..\n".utf8)).parts == ["a b", "\u{301}<c>\\..\n"])
        #expect(try UploadPath(Array("empty/".utf8)).isFolder)
        #expect(throws: HTTPError.self) { try UploadPath([0xFF]) }
    }

    @Test func aStreamKnowsWhichEventsThePageCannotHave() {
        let stream = EventStream()
        for id in 1...2 { stream.send("event", json: Array(repeating: 0x31, count: 100), id: id) }
        #expect(stream.firstUnsentID == 1)
        #expect(
            [200, 200].map {
                _ = stream.next(upTo: $0)
                return stream.firstUnsentID
            } == [2, nil])
    }

    @Test func aPageThatDoesNotReadIsCutOff() {
        let stream = EventStream()
        for _ in 0..<100 { stream.send("entry", String(repeating: "x", count: 100_000)) }
        let held = sequence(state: ()) { _ in stream.next(upTo: 1 << 20) }.map(\.count).reduce(0, +)
        #expect((HTTPLimits.unsentEvents...HTTPLimits.unsentEvents + 101_000).contains(held))
    }
}
