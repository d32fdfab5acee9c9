import Earshot
import EarshotFoundation

@testable import EarshotGroups

extension FuzzTarget {
    /// The records of a group's members, to one member's rules, with an app and time passing.
    static let groups = FuzzTarget(name: "groups", parsers: [Parser(seeds: groupScripts, check: checkGroup)])

    private static let extremes = ["0", "-1", "1", "\(Int64.max)", "\(Int64.min)", "\(Int64.max - 1)", "\(UInt64.max)"]

    private static func members() throws -> [Peer] {
        try ["1", "2", "3"].map { digit in
            let (id, instance) = (String(repeating: digit, count: 64), String(repeating: digit, count: 32))
            return try JSONDecoder().decode(
                Peer.self, from: Data(#"{"id":"\#(id)","name":"n","instance":"\#(instance)"}"#.utf8))
        }
    }

    /// A step is a byte for who sends, one for the time that passes, one that may make a number extreme, and a record.
    private static func groupScripts() throws -> [[UInt8]] {
        let reign = Reign(leader: try members()[1], term: 5)
        let records: [Record] = [
            .route(route: Allegiance(claim: Claim(reign: reign, weight: 1, age: 9)), isAsking: true), .ping(sent: 1),
            .pong(sent: 2, time: 3, error: 4, reign: reign), .presence(kind: "k", value: Data([49])),
            .digest(digest: 7),
            .comparison(isSame: false), .entries(entries: [Entry(map: "m", key: "k", stamp: 8, value: Data([50]))]),
            .caughtUp, .pong(sent: 2, time: 3, error: 4, reign: reign), .ping(sent: 6),
        ]
        return try (0...UInt8(4 * extremes.count)).map { twist in
            Steps.join(try records.map { [0, 3, twist] + (try Record.json(of: $0)) })
        }
    }

    /// Mutations of text seldom reach the ends of a number's range.
    private static func twisted(_ json: ArraySlice<UInt8>, by twist: UInt8) -> Data {
        let isDigit = { (byte: UInt8) in (48...57).contains(byte) }
        let starts = json.indices.dropFirst().filter { isDigit(json[$0]) && json[$0 - 1] == UInt8(ascii: ":") }
        guard twist > 0, let start = starts.picking(twist / UInt8(extremes.count)) else { return Data(json) }
        return Data(json[..<start] + (extremes.picking(twist) ?? "").utf8 + json[start...].drop(while: isDigit))
    }

    private static func checkGroup(_ input: [UInt8]) throws {
        let members = try members()
        var (state, now) = (GroupState(me: members[0], now: .zero), Duration.zero)
        state.setMembers(Set(members.dropFirst()), interrupted: [], now: now)
        for peer in members.dropFirst() { state.add(peer, now: now) }
        for step in Steps.split(input) {
            now += .milliseconds(Int(step.byte(1)) * 20)
            if let record: Record = Record.value(from: twisted(step.dropFirst(3), by: step.byte(2))) {
                state.receive(record, from: members[1 + Int(step.byte(0) % 2)], now: now)
            }
            let place = Entry.Place(map: "m", key: "k")
            if step.byte(0) & 2 != 0 { try state.writeAsLeader(Data([51]), at: place, wallTime: now) }
            if step.byte(0) & 4 != 0 { try state.write(nil, at: place, wallTime: now) }
            state.settle(now: now, wallTime: now)
            try ensure(state.clock.read(at: now).error ?? .zero >= .zero, "a clock's error is not negative")
            for peer in members.dropFirst() {
                var count = 0
                while let record = state.nextRecord(for: peer, now: now) {
                    count += 1
                    try ensure(count < 1000, "a member falls silent")
                    try ensure(try Record.json(of: record).count <= Record.largest, "a record fits its frame")
                }
            }
        }
    }
}
