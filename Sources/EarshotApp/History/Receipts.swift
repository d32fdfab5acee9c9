import Earshot

/// The jobs of other devices' outboxes that have arrived here. A sender that missed the confirmation sends a job again, and it
/// must not arrive twice.
///
/// They are in the history's file, so that a text and its receipt are one commit. That is opened only when a job comes.
@MainActor
public final class Receipts {
    struct Key: Hashable {
        let sender: String
        let job: String

        init?(_ line: ChatText, from sender: Peer) { self.init(job: line.job, sender: sender.id.description) }

        init?(_ offer: FileOffer) {
            guard offer.name.hasPrefix(Job.offerPrefix) else { return nil }
            self.init(job: String(offer.name.dropFirst(Job.offerPrefix.count)), sender: offer.peer.id.description)
        }

        init?(job: String?, sender: String) {
            guard let job, (1...64).contains(job.utf8.count) else { return nil }
            (self.sender, self.job) = (sender, job)
        }
    }

    /// An outbox has no more jobs than this.
    nonisolated static let keptOfEachSender = Int64(Outbox.mostJobs)

    private let path: String?
    private var disk: EntryStore?
    /// For as long as the file cannot be written.
    private lazy var memory = try? EntryStore(path: nil)

    /// - Parameter home: Nil keeps them for this run only.
    public nonisolated init(home: String?) { path = home.map { "\($0)/\(History.fileName)" } }

    func contains(_ key: Key) -> Bool {
        disk = disk ?? path.flatMap { try? EntryStore(path: $0) }
        return [disk, memory].contains { (try? $0?.contains(key)) == true }
    }

    func insert(_ key: Key) {
        if !contains(key), (try? disk?.insert(key)) == nil { try? memory?.insert(key) }
    }
}
