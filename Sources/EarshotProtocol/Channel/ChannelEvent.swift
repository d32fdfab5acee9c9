/// What becomes of a channel, other than through its frames.
enum ChannelEvent {
    case interrupted
    case resumed
    /// A new connection carries it, so there may be room to send.
    case attached
    /// The peer listens elsewhere.
    case moved
    /// Our goodbye would cut tunnels, and waits to be released.
    case goodbyeHeld
    case ended
}

/// What a channel's frames bring to the parts above it.
enum Arrival {
    case message(Payload, number: UInt64)
    case datagram(Payload)
    case stream(Streams.Opening)
    /// Every message below `taken` is confirmed, and there may be room for more.
    case acknowledged(taken: UInt64)
    case verdict(Frame.Verdict)
    case filter(KindFilter)
    /// The peer wants room for a large message, or gives it back.
    case reservationChanged
    /// The peer has room for our large message.
    case granted
    /// End the channel, at once or when the last messages are judged.
    case goodbye(taken: UInt64)
    /// What the peer says of its group.
    case groupNews(Frame)
    /// A `seek` or a `reach`.
    case routing(Frame)
    case tunnel(Streams.Opening)
}
