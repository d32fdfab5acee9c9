import Earshot
import Foundation

/// Sends every kind of traffic to members that it picks at random. A failure that is thrown has been reported.
struct Sender {
    let session: Session
    let tally: Tally
    let folder: String

    func run() async {
        await withDiscardingTaskGroup { group in
            group.addTask { await every(.milliseconds(25), "sends", sendMessage) }
            group.addTask { await every(.milliseconds(50), "datagrams sent", sendDatagram) }
            group.addTask { await every(.milliseconds(200), "requests", ask) }
            group.addTask { await every(.seconds(2), "streams", stream) }
            group.addTask { await every(.seconds(4), "transfers", sendFiles) }
        }
    }

    private func every(_ pause: Duration, _ what: String, _ work: (Peer) async throws -> Void) async {
        while (try? await Task.sleep(for: pause)) != nil {
            guard let member = session.members.current.randomElement() else { continue }
            do {
                try await work(member)
                await tally.count(what)
            } catch let error as EarshotError where error.code == .invalidData {
                fail(error.message)
            } catch {
                await tally.count("\(what) that failed")
            }
        }
    }

    /// A few need pieces, and fewer a reservation.
    private func sendMessage(to member: Peer) async throws {
        let largest = [(1000, 3 << 20), (50, 200_000)].first { Int.random(in: 0..<$0.0) == 0 }?.1 ?? 300
        let message = Pattern.bytes(number: await tally.nextNumber(for: member), size: randomSize(upTo: largest))
        try await session.send(message, to: member, timeout: .seconds(1))
        await tally.sent(to: member)
    }

    private func sendDatagram(to member: Peer) throws {
        try session.sendDatagram(randomPattern(upTo: 1500), to: member)
    }

    private func ask(_ member: Peer) async throws {
        let number = Int.random(in: 0..<1 << 40)
        let reply = try await session.request(Doubling(number: number), to: member, timeout: .seconds(2))
        if reply != number * 2 { fail("A reply belongs to another request.") }
    }

    private func stream(to member: Peer) async throws {
        let (stream, bytes) = (try await session.openStream(named: "echo", to: member), randomPattern(upTo: 600_000))
        try await stream.write(bytes)
        try stream.finish()
        var echo: [UInt8] = []
        for try await part in stream { echo += part }
        if echo != bytes { fail("A stream ended well with other bytes than were sent.") }
    }

    /// The runner compares the two folders of a transfer that is reported, and removes them.
    private func sendFiles(to member: Peer) async throws {
        let name = UUID().uuidString
        let source = URL(filePath: "\(folder)/\(name)")
        try FileManager.default.createDirectory(at: source, withIntermediateDirectories: true)
        for index in 0..<Int.random(in: 1...4) {
            try Data(randomPattern(upTo: 300_000)).write(to: source.appending(path: "\(index)"))
        }
        _ = try await session.sendFiles(session.node.selectFiles([source.path]), to: member, timeout: .seconds(20))
        if Bool.random() {
            try Data(randomPattern(upTo: 300_000)).write(to: source.appending(path: "0"))
            let files = try await session.node.selectFiles([source.path]).asUpdate()
            let result = try await session.sendFiles(files, to: member, timeout: .seconds(20))
            guard result.foundEarlierCopy, result.keptBoth.isEmpty else { fail("An update did not replace its copy.") }
            await tally.count("updates")
        }
        report("transferred", ["name": name])
    }

    private func randomSize(upTo limit: Int) -> Int { .random(in: Pattern.smallest...limit) }

    private func randomPattern(upTo limit: Int) -> [UInt8] {
        Pattern.bytes(number: .random(in: 0...UInt32.max), size: randomSize(upTo: limit))
    }
}
