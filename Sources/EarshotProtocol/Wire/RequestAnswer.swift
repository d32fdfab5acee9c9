/// What a request's stream carries back. Its first byte says which.
package enum RequestAnswer: Equatable {
    /// JSON.
    case reply(ArraySlice<UInt8>)
    /// JSON of the request's own error type.
    case failure(ArraySlice<UInt8>)
    /// Any other error, in words.
    case text(String)

    private static let longestText = 1000

    /// A first byte of a later version reads as text.
    package init(decoding bytes: [UInt8]) {
        let content = bytes.dropFirst()
        switch bytes.first {
        case 0: self = .reply(content)
        case 1: self = .failure(content)
        default: self = .text(String(decoding: content.prefix(Self.longestText), as: UTF8.self))
        }
    }

    package var encoded: [UInt8] {
        switch self {
        case .reply(let json): [0] + json
        case .failure(let json): [1] + json
        case .text(let words): [2] + words.utf8.prefix(Self.longestText)
        }
    }
}
