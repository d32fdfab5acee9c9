import Earshot
import Foundation
import Testing

@testable import EarshotApp
@testable import EarshotWeb

struct UploadTests {
    private func put(_ path: String, into upload: Upload) throws {
        let end = SocketEnd(of: -1, isLocal: true)
        let request = HTTPRequest(
            method: "PUT", path: [], query: ["path": Array(path.utf8)], headers: [:], local: end, remote: end)
        try upload.receive(request).finish()
    }

    @Test func onceSealedItsFilesOutlastACancelAndALateRequest() throws {
        let folder = try ScratchFolder()
        let upload = try Upload(for: .guest(1), in: folder.path, largest: nil)
        try put("trip/photo", into: upload)
        _ = try upload.seal()
        upload.fail(CancellationError())
        #expect(throws: AppError.self) { try put("late", into: upload) }
        _ = try upload.landing.publish()
        let photo = "\(folder.path)/trip/photo"
        #expect(FileManager.default.fileExists(atPath: photo))
    }

    @Test func foldersOnTheWayCountTowardsTheLimit() throws {
        let folder = try ScratchFolder()
        let upload = try Upload(for: .guest(1), in: folder.path, largest: 0)
        let way = String(repeating: "d/", count: 98)
        for number in 0..<10 { try put("\(number)/\(way)file", into: upload) }
        #expect(#expect(throws: AppError.self) { try put("one more", into: upload) }?.code == "tooLarge")
    }

    @Test func aFileCannotPassForAFolderOfItsName() throws {
        let folder = try ScratchFolder()
        let upload = try Upload(for: .guest(1), in: folder.path, largest: nil)
        try put("name", into: upload)
        #expect(throws: EarshotError.self) { try put("name/", into: upload) }
    }
}
