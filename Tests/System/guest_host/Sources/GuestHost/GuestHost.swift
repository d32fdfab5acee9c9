import Earshot
import EarshotGroups
import EarshotGuests
import Foundation

/// A member for the tests and the measurement of guests. It takes orders as JSON lines, and prints what happens.
///
/// Its arguments are its name, and any of `web=FOLDER`, `join=LINK`, `grace=SECONDS`, `admit=NAME` and `quiet=1`.
@main
struct GuestHost {
    let session: Session
    let group: Group
    let guests: GuestServer?

    static func main() async throws {
        let pairs = CommandLine.arguments.dropFirst(2).map { $0.split(separator: "=", maxSplits: 1).map(String.init) }
        let settings = Dictionary(uniqueKeysWithValues: pairs.map { ($0[0], $0[1]) })
        try await withNode(service: "guest-test", name: CommandLine.arguments[1]) { node in
            let admission = settings["admit"].map { name in
                Admission.asking { invitation in
                    tell("asked", ["name": invitation.peer.name, "origin": "\(invitation.origin)"])
                    return invitation.peer.name == name || invitation.peer.host == nil
                }
            }
            let session = try node.openSession(
                admitting: admission ?? .anyone,
                options: .init(gracePeriod: .seconds(Int(settings["grace"] ?? "") ?? 180)))
            if let link = settings["join"].flatMap(PeerLink.init) { try await session.invite(link) }
            var (guests, options) = (GuestServer?.none, GuestServer.Options())
            (options.guestsPerAddress, options.largestTransfer) = (64, 8 << 20)
            if let folder = settings["web"] {
                guests = try await GuestServer(for: session, serving: folder, options: options)
            }
            let host = GuestHost(session: session, group: Group(session), guests: guests)
            host.listen(isQuiet: settings["quiet"] != nil)
            tell("ready", ["url": guests?.link?.url, "fingerprint": guests?.link?.fingerprint, "link": "\(node.link)"])
            let orders = AsyncStream<String> { lines in
                Thread.detachNewThread {
                    while let line = readLine() { lines.yield(line) }
                    lines.finish()
                }
            }
            for await line in orders {
                let order = try JSONDecoder().decode(Order.self, from: Data(line.utf8))
                do { tell("done", ["result": try await host.carryOut(order)]) } catch let failure as Doubling.Failure {
                    tell("done", ["failure": failure.reason])
                } catch let error as EarshotError {
                    tell("done", ["code": "\(error.code)", "message": error.message])
                }
            }
            try? await session.leave()
        }
    }

    func listen(isQuiet: Bool) {
        session.handle(Doubling.self) { request, _ in
            guard request.number >= 0 else { throw Doubling.Failure(reason: "negative") }
            return request.number * 2
        }
        let scores = group.shared(String.self, named: "scores", writtenBy: .leader)
        Task { for try await event in session.events { tell(of: event) } }
        guard !isQuiet else { return }
        Task { for await values in scores { tell("scores", values) } }
        Task { for await values in group.shared(String.self, named: "notes") { tell("notes", values) } }
        Task {
            for try await (note, sender) in group.topic(Note.self) {
                tell("topic", ["text": note.text, "name": sender.name])
            }
        }
        Task {
            for await names in group.topic(Note.self).subscribers { tell("subscribers", ["count": "\(names.count)"]) }
        }
        Task {
            for await all in group.presence(Note.self) {
                tell("presence", Dictionary(all.map { ($0.name, $1.text) }) { $1 })
            }
        }
        Task { [offers = session.fileOffers()] in
            for await offer in offers { _ = try? await offer.accept(into: "inbox") }
        }
    }

    func carryOut(_ order: Order) async throws -> String? {
        let (text, members) = (order.text ?? "", session.members.current.filter { order.to ?? $0.name == $0.name })
        switch order.verb {
        case .send: try await session.sendWithReceipt(text, to: members).waitUntilConfirmed()
        case .flood:
            for number in 0..<(order.number ?? 0) {
                try await session.send("\(number)\(text)", to: order.to.map { _ in members })
            }
        case .request: return "\(try await session.request(Doubling(number: order.number ?? 0), to: members[0]))"
        case .publish: try group.topic(Note.self).publish(Note(text: text))
        case .write: try group.shared(String.self, named: "scores").set(text, for: "best")
        case .presence: try group.presence(Note.self).set(Note(text: text))
        case .files: _ = try await session.sendFiles(session.node.selectFiles([text]), to: members[0])
        case .remove: try await session.remove(members[0])
        case .forget: for guest in guests?.rememberedGuests ?? [] { try await guests?.forget(guest.id) }
        case .renew: guests?.renewLink()
        case .time: return String(decoding: try JSONEncoder().encode(group.clock.now), as: UTF8.self)
        }
        return nil
    }
}

func tell(of event: SessionEvent) {
    switch event {
    case .joined(let peer): tell("joined", ["name": peer.name, "id": "\(peer.id)", "host": peer.host?.description])
    case .interrupted(let peer): tell("interrupted", ["name": peer.name])
    case .resumed(let peer): tell("resumed", ["name": peer.name])
    case .left(let peer, let departure):
        tell(
            "left",
            ["name": peer.name, "cause": departure.cause.rawValue, "unconfirmed": "\(departure.unconfirmedCount)"])
    case .message(let message):
        let text = message.text ?? (try? message.decode(as: Note.self))?.text ?? "\(message.bytes)"
        tell("message", ["name": message.sender.name, "text": text, "kind": message.kind])
    default: break
    }
}

func tell(_ event: String, _ fields: [String: String?]) {
    let json = try? JSONEncoder().encode(fields.compactMapValues(\.self).merging(["event": event]) { $1 })
    FileHandle.standardOutput.write((json ?? Data()) + [0x0A])
}
