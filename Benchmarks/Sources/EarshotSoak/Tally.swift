import Earshot

/// What a node has sent and got. Every process has a name of its own.
actor Tally {
    private struct Account {
        var sent: UInt32 = 0
        var unconfirmed = 0
        var received = 0
        var expected: UInt32 = 0
        var hasLeftSinceLastMessage = false
    }

    private var accounts: [String: Account] = [:]
    private var counts: [String: Int] = [:]

    func count(_ what: String) { counts[what, default: 0] += 1 }
    func nextNumber(for peer: Peer) -> UInt32 { accounts[peer.name]?.sent ?? 0 }
    func sent(to peer: Peer) { accounts[peer.name, default: Account()].sent += 1 }

    func received(_ number: UInt32, from peer: Peer) {
        var account = accounts[peer.name] ?? Account()
        guard number == account.expected || (number > account.expected && account.hasLeftSinceLastMessage) else {
            fail("Message \(number) came from \(peer) in place of \(account.expected).")
        }
        (account.expected, account.hasLeftSinceLastMessage) = (number + 1, false)
        account.received += 1
        accounts[peer.name] = account
        count("messages")
    }

    func left(_ peer: Peer, _ departure: Departure) {
        if departure.cause == .protocolViolation { fail("\(peer) broke the protocol: \(departure.reason)") }
        accounts[peer.name, default: Account()].unconfirmed += departure.unconfirmedCount
        accounts[peer.name]?.hasLeftSinceLastMessage = true
        count("departures")
    }

    func reportTotals() {
        let peers = accounts.mapValues {
            ["sent": Int($0.sent), "unconfirmed": $0.unconfirmed, "received": $0.received]
        }
        report("totals", ["peers": peers, "counts": counts])
    }
}
