import Earshot
import EarshotApp

/// What both faces of `chat` do to begin and to end. Alone, a chat starts and stops the app. Attached, it only comes and goes.
@MainActor
struct ChatSeat {
    let context: Context
    let messenger: Messenger
    private let relay: QuestionRelay
    private let observer: Int
    private let reportingPaths: Task<Void, Never>

    init(
        context: Context, messenger: Messenger, doorkeeper: Doorkeeper, wantsOverviews: Bool,
        show: @escaping @MainActor (Update) -> Void
    )
        async throws
    {
        let (node, relay) = (messenger.node, QuestionRelay(questions: messenger.questions, doorkeeper: doorkeeper))
        (self.context, self.messenger, self.relay) = (context, messenger, relay)
        let (output, sessions) = (context.output, [messenger.chat.session, messenger.transfers.senders])
        let announce = {
            if context.arguments.operands.isEmpty {
                context.announce(node, as: "Chatting", reachedWith: "chat", isHidden: !messenger.neighbours.isVisible)
            } else {
                output.ready(node, text: "Chatting as \(node.peer), at \(node.link)")
            }
        }
        if context.console.isAttached {
            announce()
            for member in messenger.chat.members { show(.chat(.joined(member))) }
        }
        observer = messenger.updates.observe(wantsOverviews: wantsOverviews) {
            show($0)
            relay.follow($0)
        }
        if !context.console.isAttached {
            context.direct.answer(in: messenger.transfers.senders)
            try await messenger.start()
            announce()
        }
        reportingPaths = Task {
            await withDiscardingTaskGroup { group in
                for session in sessions { group.addTask { await output.reportPaths(of: session) } }
            }
        }
    }

    /// Cancelling does not cut it short.
    func leave() async {
        if !context.console.isAttached { await Task { await messenger.stop() }.value }
        reportingPaths.cancel()
        relay.stop()
        messenger.updates.stopObserving(observer)
    }
}

extension Messenger {
    /// Returns when nothing is on its way out. Cancelling ends only the wait.
    func finishSending(includingLines: Bool, telling output: Output) async {
        let sending = { [timeline] in
            timeline.underWay.filter { $0.direction == .outgoing && (includingLines || $0.transfer != nil) }
        }
        if sending().contains(where: { $0.transfer != nil }), !Task.isCancelled {
            output.notice("Waiting for the files to be sent. Ctrl-C leaves now.")
        }
        await updates.wait { sending().isEmpty }
    }
}
