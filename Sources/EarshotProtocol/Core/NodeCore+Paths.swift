// A link that a radio carries moves to IP as soon as it can. That is a resumption like any other, while the old
// connection still works. The way back needs nothing of its own: a redial tries the radio after the IP addresses.
extension NodeCore {
    /// Something has changed that may have made IP possible.
    func considerMoving(_ link: Link) {
        for each in [link, link.ourBulk, link.theirBulk].compactMap(\.self) where each.isOnRadio {
            each.move = (after(each.weDialledFirst ? .zero : Timing.redialHandicap), Timing.redial)
        }
    }

    func tickMove(of link: Link) {
        guard link.isOnRadio, link.isMember, let (time, backOff) = link.move, isDue(time) else { return }
        // Loopback leads to another machine's processes, not to the peer's.
        let addresses = addressesToRedial(link).filter { !$0.isRadio && !$0.isLoopback }
        link.move = addresses.isEmpty ? nil : (after(backOff), min(backOff * 2, Timing.longestMoveBackOff))
        if !addresses.isEmpty, !isRedialPromising(link) { dial(link, at: addresses) }
    }
}
