import Earshot
import EarshotHTTP
import Foundation
import Testing

@testable import EarshotLocalSend

struct OfferTests {
    private func offer(_ files: String...) throws -> CheckedOffer {
        let listed = files.enumerated().map { "\"\($0)\": {\($1)}" }.joined(separator: ",")
        return try CheckedOffer(Data(#"{"info": {"alias": "phone", "later": [1]}, "files": {\#(listed)}}"#.utf8))
    }

    @Test func filesOfOneNameGetNumbersThatFit() throws {
        let long = String(repeating: "é", count: 125) + ".jpg"
        let names = ["a.jpg", "a.jpg", "a (1).jpg", long, long, ".profile", ".profile"]
        let listed = names.enumerated().map { #""\#($0)": {"fileName": "\#($1)", "size": 1}"# }.joined(separator: ",")
        let checked = try CheckedOffer(Data(#"{"info": {}, "files": {\#(listed)}}"#.utf8))
        #expect(
            Set(checked.names).isSuperset(of: ["a.jpg", "a (1).jpg", "a (2).jpg", ".profile", ".profile (1)", long]))
        #expect(checked.names.count == names.count && checked.names.allSatisfy { $0.utf8.count <= 255 })
    }

    @Test(
        arguments: [
            ("2020-09-13T12:26:40Z", 1_600_000_000.0), ("2020-09-13T12:26:40.500000000Z", 1_600_000_000.5),
            ("2020-09-13T14:26:40.500+02:00", 1_600_000_000.5), ("yesterday", nil),
        ] as [(String, Double?)])
    func aTimeIsReadAsEachImplementationWritesIt(text: String, seconds: Double?) throws {
        let checked = try offer(#""fileName": "a", "size": 1, "metadata": {"modified": "\#(text)", "accessed": null}"#)
        #expect(checked.files["0"]?.modified?.timeIntervalSince1970 == seconds)
    }

    @Test func onlyOneWholePreviewOfTextIsAMessage() throws {
        let message = #""fileName": "a.txt", "size": 3, "fileType": "text/plain", "preview": "hé""#
        #expect(try offer(message).text == "hé")
        #expect(try offer(message, message).text == nil)
        #expect(try offer(#""fileName": "a", "size": 1, "fileType": "image/png", "preview": "thumbnail""#).text == nil)
    }

    @Test func theIdentityOfFormat1OpensWhole() throws {
        let path = URL(filePath: #filePath).deletingLastPathComponent().appending(
            path: "Fixtures/format-1/TEST-ONLY-localsend.json")
        let identity = try Identity(stored: Array(Data(contentsOf: path)), at: path.path)
        #expect(identity.fingerprint == "45943F65BA734C5D4C317EBE0C22814C954A64D4DA5C1C96A00D3F32A1B47F38")
        #expect(identity.port == 53317)
        #expect(throws: EarshotError.self) { try Identity(stored: Array(#"{"format": 2}"#.utf8), at: "") }
    }
}
