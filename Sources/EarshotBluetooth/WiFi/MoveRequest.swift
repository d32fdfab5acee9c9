import Earshot

/// One step of a move to direct Wi-Fi. Only `propose` is taken from a member that has not been agreed to.
struct MoveRequest: Request {
    enum Step: Codable, Sendable {
        case propose
        /// Asks the other side to host, and to say where.
        case host
        case join(network: WiFiNetwork)
        case end
    }

    struct Reply: Codable, Sendable {
        var network: WiFiNetwork?
    }

    struct Failure: Error, Codable {
        static let declined = Failure(reason: nil)

        /// Why it cannot. Nil if it will not.
        var reason: String?
    }

    static let kind = "earshot.direct-wifi"

    var step: Step
}

extension Session {
    func ask(_ step: MoveRequest.Step, of member: Peer, timeout: Duration) async throws -> MoveRequest.Reply {
        do {
            return try await request(MoveRequest(step: step), to: member, timeout: timeout)
        } catch let failure as MoveRequest.Failure {
            guard let reason = failure.reason else {
                throw EarshotError(.declined, "\(member) has not agreed to direct Wi-Fi.", peers: [member])
            }
            let words = String(reason.unicodeScalars.prefix(300)).escapedForDisplay
            throw EarshotError(.unavailable, "\(member) cannot use direct Wi-Fi: \(words)", peers: [member])
        } catch EarshotError.Code.notListening {
            throw EarshotError(.declined, "\(member) does not offer direct Wi-Fi.", peers: [member])
        }
    }

    func reachesOverNetwork(_ member: Peer) -> Bool { state(of: member) == .connected && path(to: member) == .network }
}
