/// How messages count against what a receiver holds unread for one link.
enum Window {
    static func charge(size: Int) -> Int { size + Limits.messageOverhead }

    /// Such a message is not charged, and needs a grant instead.
    static func needsReservation(size: Int) -> Bool { charge(size: size) > Limits.window }
}
