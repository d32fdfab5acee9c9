/// Says when scanning gives way to dialling. It does no IO.
///
/// The kernel connects when it next hears the device, and a running scan may not report it again for ten seconds.
/// Yet a device that is dialled in vain may be in sight at another address, so the two take turns.
struct ScanPause {
    /// A dial over a link that exists needs no pause, and is through by then.
    static let delay = Duration.milliseconds(200)
    static let length = Duration.seconds(4)
    static let rest = Duration.seconds(2)

    private var start: Duration?

    /// Gives whether to pause now, and when to ask again.
    mutating func update(isDialling: Bool, now: Duration) -> (isPaused: Bool, until: Duration?) {
        guard isDialling else {
            start = nil
            return (false, nil)
        }
        var begin = start ?? now + Self.delay
        if now >= begin + Self.length { begin = now + Self.rest }
        start = begin
        return now < begin ? (false, begin) : (true, begin + Self.length)
    }
}
