internal import Earshot

/// Treats Ctrl-Z as going to the background, and `fg` as coming back, and tidies up at the start and at exit.
enum AppLifecycle {
    /// The process must stop even if the app never serves its main queue.
    private static let mainQueuePatience = DispatchTimeInterval.seconds(2)
    private static let queue = DispatchQueue(label: "earshot.multipeer.lifecycle")

    static func begin() { _ = source }

    private static let source: Unchecked<(any DispatchSourceSignal)?> = {
        TemporaryFiles.removeAbandoned()
        Surroundings.atExit {
            DefaultsKeeper.saveIfNeeded()
            Departures.leaveAll()
            TemporaryFiles.removeAll()
        }
        // An app that handles or ignores the signal itself keeps it.
        var current = sigaction()
        sigaction(SIGTSTP, nil, &current)
        guard current.__sigaction_handler.sa_handler == nil else { return Unchecked(nil) }
        signal(SIGTSTP, SIG_IGN)
        let source = DispatchSource.makeSignalSource(signal: SIGTSTP, queue: queue)
        source.setEventHandler(handler: stopUntilContinued)
        source.activate()
        return Unchecked(source)
    }()

    private static func stopUntilContinued() {
        post(UIApplication.willResignActiveNotification, UIApplication.didEnterBackgroundNotification)
        Departures.waitBriefly()
        DefaultsKeeper.saveIfNeeded()
        let nodes = PeerHub.nodes
        wait { for node in nodes { await node.suspend() } }
        raise(SIGSTOP)
        wait {
            for node in nodes {
                do { try await node.resume() } catch { warnOnce("A peer could not come back: \(error)") }
            }
        }
        post(UIApplication.willEnterForegroundNotification, UIApplication.didBecomeActiveNotification)
    }

    private static func post(_ names: Notification.Name...) {
        let done = DispatchSemaphore(value: 0)
        DispatchQueue.main.async {
            for name in names { NotificationCenter.default.post(name: name, object: nil) }
            // After whatever the observers have put on the main queue in turn.
            DispatchQueue.main.async { done.signal() }
        }
        _ = done.wait(timeout: .now() + mainQueuePatience)
    }

    private static func wait(for work: @escaping @Sendable () async -> Void) {
        let done = DispatchSemaphore(value: 0)
        Task.detached(executorPreference: QueueExecutor(.global())) {
            await work()
            done.signal()
        }
        done.wait()
    }
}
