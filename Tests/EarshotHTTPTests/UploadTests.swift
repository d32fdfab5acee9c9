import Earshot
import Foundation
import Testing

@testable import EarshotHTTP

struct UploadTests {
    private func put(_ path: String, into upload: Upload) throws {
        let end = SocketEnd(of: -1, isLocal: true)
        let request = HTTPRequest(
            method: "PUT", path: [], query: ["path": Array(path.utf8)], headers: [:], local: end, remote: end)
        try upload.receive(request).finish()
    }

    @Test func onceSealedItsFilesOutlastACancelAndALateRequest() throws {
        let folder = try ScratchFolder()
        let upload = try Upload(in: folder.path, limit: .none)
        try put("trip/photo", into: upload)
        _ = try upload.seal()
        upload.fail(CancellationError())
        #expect(throws: HTTPError.self) { try put("late", into: upload) }
        _ = try upload.landing.publish()
        let photo = "\(folder.path)/trip/photo"
        #expect(FileManager.default.fileExists(atPath: photo))
    }

    @Test func foldersOnTheWayCountTowardsTheLimit() throws {
        let folder = try ScratchFolder()
        let upload = try Upload(in: folder.path, limit: .init(bytes: 0, inWords: "nothing", entries: 1000))
        let way = String(repeating: "d/", count: 98)
        for number in 0..<10 { try put("\(number)/\(way)file", into: upload) }
        #expect(#expect(throws: HTTPError.self) { try put("one more", into: upload) }?.code == "tooLarge")
    }

    @Test func aFileCannotPassForAFolderOfItsName() throws {
        let folder = try ScratchFolder()
        let upload = try Upload(in: folder.path, limit: .none)
        try put("name", into: upload)
        #expect(throws: EarshotError.self) { try put("name/", into: upload) }
    }
}

struct UploadsTests {
    @Test func oneThatBeginsAfterTheEndLeavesNothing() throws {
        let folder = try ScratchFolder()
        let uploads = Uploads()
        uploads.close()
        #expect(throws: HTTPError.self) { try uploads.add(Upload(in: folder.path, limit: .none)) { _ in } }
        let left = try FileManager.default.contentsOfDirectory(atPath: folder.path)
        #expect(left == [])
    }
}
