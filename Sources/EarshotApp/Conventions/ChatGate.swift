import Earshot
import EarshotFoundation

/// Asks a person who may join a chat, with one question for a whole group.
///
/// An invitation lists the inviter's members, and a yes covers those that it showed. Members that are introduced with no
/// such list come at about the same time, and share a question too.
public actor ChatGate {
    /// Gets the invitation that stands for all, and what follows its peer's name, as in "wants to chat".
    public typealias Ask = @Sendable (Invitation, _ wish: String) async -> Bool

    private struct Listing: Codable {
        let members: [Device]
    }

    /// Introductions that share a question.
    private final class Party {
        var waiting: [(invitation: Invitation, answer: AsyncStream<Bool>.Continuation)] = []
        var asking: Task<Void, Never>?
    }

    /// A person can take in no more at once. Further members get a further question.
    private static let mostInOneQuestion = 16
    /// Members tell of changes a tenth of a second apart.
    private static let gatheringTime = Duration.milliseconds(300)
    /// As long as the others have to answer in turn.
    private static let agreementLasts = Duration.seconds(120)

    private let node: Node
    private let ask: Ask
    private var agreed: [Device: NodeClock.Instant] = [:]
    /// By their introducer, until their question is put.
    private var gathering: [Peer: Party] = [:]

    public init(node: Node, ask: @escaping Ask) {
        self.node = node
        self.ask = ask
    }

    /// The context of an invitation to a chat with these members.
    public static func context(listing members: [Peer]) throws -> [UInt8] {
        let devices = members.prefix(mostInOneQuestion).map { Device(id: $0.id, name: $0.name) }
        return devices.isEmpty ? [] : Array(try JSONEncoder().encode(Listing(members: devices)))
    }

    /// Cancelling takes the question down, unless others wait for it.
    @Sendable public func admits(_ invitation: Invitation) async -> Bool {
        if case .guests(let host) = invitation.origin {
            return await ask(invitation, "wants to chat, with all other guests of \(Labels(node: node).brief(host))")
        }
        guard case .introduction(let introducer) = invitation.origin else {
            let listed = (try? JSONDecoder().decode(Listing.self, from: Data(invitation.context)))?.members ?? []
            return await ask(invitation, with: listed.filter { Node.isValid(name: $0.name) }, ending: "")
        }
        if agreed[Device(id: invitation.peer.id, name: invitation.peer.name)].map({ $0 > node.clock.now }) == true {
            return true
        }
        let (answers, answer) = AsyncStream<Bool>.makeStream()
        let party = gathering[introducer] ?? beginParty(of: introducer)
        party.waiting.append((invitation, answer))
        if party.waiting.count == Self.mostInOneQuestion { gathering[introducer] = nil }
        let isYes = await answers.first { _ in true }
        party.waiting.removeAll { $0.invitation == invitation }
        if party.waiting.isEmpty, gathering[introducer] !== party { party.asking?.cancel() }
        return isYes ?? false
    }

    private func beginParty(of introducer: Peer) -> Party {
        let party = Party()
        gathering[introducer] = party
        party.asking = Task {
            try? await node.clock.sleep(for: Self.gatheringTime)
            if gathering[introducer] === party { gathering[introducer] = nil }
            guard let first = party.waiting.first?.invitation else { return }
            let others = party.waiting.dropFirst().map {
                Device(id: $0.invitation.peer.id, name: $0.invitation.peer.name)
            }
            let ending = ", introduced by \(Labels(node: node).brief(introducer))"
            let isYes = await ask(first, with: others, ending: ending)
            for (_, answer) in party.waiting { answer.yield(isYes) }
        }
        return party
    }

    private func ask(_ invitation: Invitation, with listed: [Device], ending: String) async -> Bool {
        let others = listed.filter { $0.id != node.peer.id }.prefix(Self.mostInOneQuestion)
        let labels = Labels(node: node, company: Array(others) + [invitation.peer])
        let company = others.isEmpty ? "" : ", together with \(others.map { labels.full($0) }.listed)"
        guard await ask(invitation, "wants to chat\(company)\(ending)") else { return false }
        agreed = agreed.filter { $0.value > node.clock.now }
        for device in others { agreed[device] = node.clock.now.advanced(by: Self.agreementLasts) }
        return true
    }
}
