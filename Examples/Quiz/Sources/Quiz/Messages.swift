import Earshot
import EarshotGroups

/// All that there is to see. The host publishes it at each change, and a latecomer gets the newest.
struct Screen: Message {
    enum Stage: String, Codable {
        case lobby, asking, revealing, over
    }

    struct Score: Codable {
        let id: PeerID
        var name: String
        var points = 0
        /// In this round. The choice is shown only with the right one.
        var hasAnswered = false
        var choice: Int?
        var gain = 0
    }

    static let kind = "screen"

    var stage = Stage.lobby
    var round = 0
    var rounds = 0
    var question = ""
    var choices: [String] = []
    var rightChoice: Int?
    var deadline: GroupClock.Instant?
    /// The best is first.
    var scores: [Score] = []
}

/// A player's choice. The reply says whether it counts.
struct Answer: Request {
    typealias Reply = Bool
    static let kind = "answer"

    let choice: Int
    /// When the button was pressed, by the clock that all share. A slow network then costs no points.
    let time: GroupClock.Instant
}
