import Earshot

extension MemberStatistics {
    /// What a person would want to know, as in "network, 0.41 ms, sending 1.2 MiB/s". What is zero is left out.
    public var inWords: String {
        let bytes = { (count: Int) in Int64(count).inBytes }
        let parts: [String?] = [
            relay.map { "through \($0.name.escapedForDisplay)" } ?? path.rawValue,
            roundTrip.map { "round trip \($0.inMilliseconds)" },
            // Less than this is only the members telling each other who is there.
            sendRate >= 1024 ? "sending \(bytes(sendRate))/s" : nil,
            receiveRate >= 1024 ? "receiving \(bytes(receiveRate))/s" : nil,
            bytesQueued + bytesInFlight >= 1024 ? "\(bytes(bytesQueued + bytesInFlight)) on the way" : nil,
            messagesUnconfirmed > 0 ? "\(counted(messagesUnconfirmed, "line")) unconfirmed" : nil,
            reconnections > 0 ? counted(reconnections, "reconnection") : nil,
        ]
        return parts.compactMap(\.self).joined(separator: ", ")
    }
}
