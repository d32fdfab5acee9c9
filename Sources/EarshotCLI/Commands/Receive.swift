import Earshot
import EarshotApp
import EarshotLocking

enum Receive: Command {
    static let once = Option(name: "once", help: "Exit with the result of the first offer or text that is accepted")
    static let syntax = Syntax(
        name: "receive", summary: "Take the files and texts that others send",
        details: """
            A name that is taken gets a number. Only an update replaces files: those that the same device has delivered, if
            they have not been changed here.
            """,
        options: [FileReceiver.folderOption, once, FileReceiver.sizeOption, .localSend, DirectWiFiOption.option])

    static func run(_ context: Context) async throws {
        let takesOnlyOne = context.arguments.has(once)
        try await context.withNode(listens: true) { node in
            let doorkeeper = Doorkeeper(context: context, node: node, style: .yesOrNo)
            let receipts = Receipts(home: context.home)
            let receiver = try FileReceiver(doorkeeper: doorkeeper, receipts: receipts, takesOnlyOne: takesOnlyOne)
            try requireWritable(receiver.folder)
            await node.removeAbandonedTransfers(in: receiver.folder)
            let session = try receiver.openSession()
            context.direct.answer(in: session, asking: doorkeeper.prompts)
            let offers = session.fileOffers()
            let texts = try TextReceiver(doorkeeper: doorkeeper, receipts: receipts)
            if try context.home.flatMap(ServiceSocket.connect) != nil {
                context.output.warning(
                    "serviceRunning",
                    "The service runs too, and gets what is sent to this device's name. To reach this command, use its link."
                )
            }
            let lastOutcome = Lock<Bool?>(nil)
            let (ending, end) = AsyncStream<Void>.makeStream()
            let ended = { @Sendable (isWhole: Bool, wasStopped: Bool) in
                // A listener that is stopped has failed only if that cuts a transfer short.
                if takesOnlyOne || (wasStopped && !isWhole) { lastOutcome.withLock { $0 = isWhole } }
                if takesOnlyOne { end.finish() }
            }
            let others = LocalSendReceiver(
                doorkeeper: doorkeeper, texts: texts, admitOneMore: { await receiver.countAsOffer() || !takesOnlyOne },
                ended: ended)
            try await context.withLocalSend(beside: node, owner: others) { localSend in
                try node.advertise(info: Ability.info([.files, .text]))
                context.announce(
                    node, as: "Receiving into \(receiver.folder.escapedForDisplay)", reachedWith: "send", then: "PATH…")
                if localSend != nil, !context.output.isJSON {
                    context.output.notice("LocalSend lists this device too.")
                }
                async let _ = receiver.follow(session)
                async let _ = texts.serve { if takesOnlyOne, await receiver.countAsOffer() { ended(true, false) } }
                try await firstResult(
                    of: { await receiver.serve(offers) { ended($0, Task.isCancelled) } }, { for await _ in ending {} })
            }
            await others.waitUntilReported()
            guard let isWhole = lastOutcome.withLock(\.self) else {
                if takesOnlyOne { throw CancellationError() }
                return
            }
            if !isWhole { throw CommandError.reported }
        }
    }
}
