import EarshotBus

/// The desktop's notifications, by the freedesktop.org specification. Where there is no desktop, nothing is shown.
@MainActor
public final class Notifications {
    /// One notification. Its words are plain text, with no control character but line breaks.
    public struct Note {
        public typealias Action = (label: String, run: @MainActor () -> Void)

        let title: String
        let body: String
        let buttons: [Action]
        let whenClicked: Action?
        let isQuestion: Bool

        /// A question stays until it is answered or withdrawn.
        public init(title: String, body: String, buttons: [Action], whenClicked: Action?, isQuestion: Bool = false) {
            (self.title, self.body, self.buttons) = (title, body, buttons)
            (self.whenClicked, self.isQuestion) = (whenClicked, isQuestion)
        }
    }

    private struct Shown {
        let note: Note
        let number: UInt32
        /// The daemon's unique name. Another one numbers anew, and nobody else may answer for the person.
        let daemon: String
    }

    private nonisolated static let service = "org.freedesktop.Notifications"
    /// More would bury the screen. The app still has them all.
    private static let mostShown = 8

    private var bus: AsyncBus?
    private var shown: [(key: String, shown: Shown)] = []
    /// What is still to be shown, or with nil taken down. A later change replaces one that has not been made.
    private var changes: [(key: String, note: Note?)] = []
    private var inHand: String?
    private var working: Task<Void, Never>?

    public init() {}

    /// Shows a note in place of the one with the same key. Nil takes that down.
    public func set(_ note: Note?, for key: String) {
        changes.removeAll { $0.key == key }
        changes.append((key, note))
        if changes.count(where: { $0.note != nil }) > Self.mostShown,
            let oldest = changes.firstIndex(where: { $0.note != nil })
        {
            changes.remove(at: oldest)
        }
        if note == nil, working == nil, !shown.contains(where: { $0.key == key }) { return changes.removeAll() }
        working =
            working
            ?? Task {
                while let change = changes.first {
                    inHand = changes.removeFirst().key
                    try? await apply(change)
                }
                (working, inHand) = (nil, nil)
            }
    }

    public func takeDown(where isMeant: (_ key: String) -> Bool) {
        for key in (shown.map(\.key) + changes.map(\.key) + [inHand].compactMap(\.self)).filter(isMeant) {
            set(nil, for: key)
        }
    }

    /// Takes all down, since their buttons would do nothing.
    public func close() async {
        changes = []
        await working?.value
        for (key, _) in shown { try? await apply((key, nil)) }
        bus.take()?.close()
    }

    private func apply(_ change: (key: String, note: Note?)) async throws {
        let earlier = shown.firstIndex { $0.key == change.key }.map { shown.remove(at: $0).shown }
        guard let note = change.note else {
            if let earlier { try await call("CloseNotification", to: earlier.daemon, .uint32(earlier.number)) }
            return
        }
        if shown.count >= Self.mostShown {
            try? await apply(((shown.first { !$0.shown.note.isQuestion } ?? shown[0]).key, nil))
        }
        let abilities = try await call("GetCapabilities")
        let readsMarkup = abilities[0].elements.contains(.string("body-markup"))
        let actions =
            (note.whenClicked.map { ["default", $0.label] } ?? [])
            + note.buttons.enumerated().flatMap { ["\($0)", $1.label] }
        let reply = try await call(
            "Notify", to: abilities.sender, .string("Earshot"),
            .uint32(earlier?.daemon == abilities.sender ? earlier?.number ?? 0 : 0),
            .string("earshot"), .string(Self.plain(note.title, escaping: false)),
            .string(Self.plain(note.body, escaping: readsMarkup)),
            .array(of: "s", actions.map(BusValue.string)), .properties(["desktop-entry": .string("earshot")]),
            .int32(note.isQuestion ? 0 : -1))
        shown.append((change.key, Shown(note: note, number: reply[0].number ?? 0, daemon: reply.sender)))
    }

    @discardableResult
    private func call(_ member: String, to daemon: String = service, _ arguments: BusValue...) async throws
        -> BusMessage
    {
        if bus == nil {
            bus = try await AsyncBus.open(.session) { [weak self] signal in Task { await self?.take(signal) } }
            try await bus?.call(
                .toBus("AddMatch", .string("type='signal',interface='\(Self.service)',member='ActionInvoked'")))
        }
        guard let bus else { throw BusError.disconnected }
        let call = BusCall(
            service: daemon, path: "/org/freedesktop/Notifications", interface: Self.service, member: member,
            arguments: arguments)
        return try await bus.call(call, timeout: .seconds(5))
    }

    private func take(_ signal: BusMessage?) {
        guard let signal else {
            (bus, shown) = (nil, [])
            return
        }
        guard signal.member == "ActionInvoked", let action = signal[1].text,
            let note = shown.first(where: { $0.shown.daemon == signal.sender && $0.shown.number == signal[0].number })?
                .shown.note
        else { return }
        if action == "default" { note.whenClicked?.run() }
        if let index = Int(action), note.buttons.indices.contains(index) { note.buttons[index].run() }
    }

    /// The bus refuses a message that holds a noncharacter.
    private static func plain(_ text: String, escaping: Bool) -> String {
        let entities: [Unicode.Scalar: String] = escaping ? ["&": "&amp;", "<": "&lt;", ">": "&gt;"] : [:]
        return text.unicodeScalars.map {
            entities[$0] ?? ($0.properties.isNoncharacterCodePoint ? "\u{FFFD}" : String($0))
        }.joined()
    }
}
