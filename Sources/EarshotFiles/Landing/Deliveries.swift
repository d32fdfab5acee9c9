import EarshotFoundation
import EarshotPlatform
import EarshotProtocol
import EarshotSystem

/// The deliveries that have been made into one folder. Its calls block.
///
/// Each is three files on a shelf, named `SERIAL-SENDER-SOURCE.PART`: its top-level `items`, which are quick to search;
/// all its `entries`; and `unheard`, which has the time and the offer's version, and lasts until the sender has heard that it
/// was stored.
package struct Deliveries: Sendable {
    private struct Record: Hashable {
        let serial: Int
        let sender: String
        let source: String

        func file(_ part: Part) -> String { "\(serial)-\(sender)-\(source).\(part)" }
    }

    private enum Part: CaseIterable {
        case items, entries, unheard
    }

    /// The oldest go beyond it. Each transfer lists them all.
    private static let most = 1000

    private let shelf: any DeliveryShelf
    private let section: String

    package init(into destination: OpenFolder, on shelf: any DeliveryShelf, cryptography: any Cryptography) {
        self.shelf = shelf
        section = Array(cryptography.sha256(destination.realPath ?? []).prefix(16)).hex
    }

    /// Newest first, with those that are unheard.
    private func records() -> (all: [Record], unheard: Set<Record>) {
        var (all, unheard) = (Set<Record>(), Set<Record>())
        for name in shelf.names(in: section) {
            let words = name.utf8.split { $0 == UInt8(ascii: "-") || $0 == UInt8(ascii: ".") }.map {
                String(Substring($0))
            }
            guard words.count == 4, let serial = Int32(words[0]) else { continue }
            let record = Record(serial: Int(serial), sender: words[1], source: words[2])
            all.insert(record)
            if words[3] == "\(Part.unheard)" { unheard.insert(record) }
        }
        return (all.sorted { $0.serial > $1.serial }, unheard)
    }

    private func read(_ part: Part, of record: Record) -> Delivery? {
        shelf.read(record.file(part), in: section).flatMap(Delivery.init(decoding:))
    }

    /// A sender's deliveries, newest first, each read only when it is wanted.
    /// - Parameters:
    ///   - sender: Whose they are.
    ///   - offer: If there is one, only a recent, unheard delivery of just that offer counts.
    /// - Returns: Each with the origins of those of its items whose names no later delivery has taken.
    func search(from sender: String, unheardOf offer: TransferOffer?) -> [(
        origins: Set<UInt128>, read: () -> Delivery?
    )] {
        let (all, unheard) = records()
        let counts = { (record: Record) in
            record.sender == sender && offer.map { unheard.contains(record) && isRetry(of: record, by: $0) } ?? true
        }
        guard let oldest = all.lastIndex(where: counts) else { return [] }
        var taken: Set<FileName?> = []
        return all[...oldest].compactMap { record in
            let items = (read(.items, of: record)?.entries ?? []).filter { taken.insert($0.storedName).inserted }
            return counts(record) ? (Set(items.map(\.origin)), { read(.entries, of: record) }) : nil
        }
    }

    private func isRetry(of record: Record, by offer: TransferOffer) -> Bool {
        var reader = ByteReader((shelf.read(record.file(.unheard), in: section) ?? [])[...])
        guard let time = try? reader.byteCount() else { return false }
        return Self.now - time < Timing.abandonedTransfer.components.seconds && reader.rest() == offer.version[...]
    }

    private static var now: Int64 { max(0, Int64(Date().timeIntervalSince1970)) }

    /// - Returns: What to call once the sender has heard.
    func save(_ delivery: Delivery, from sender: String, of offer: TransferOffer) -> @Sendable () -> Void {
        let (earlier, items, source) = (records().all, delivery.items, Array(offer.source.prefix(16)).hex)
        let record = Record(serial: (earlier.first?.serial ?? 0) + 1, sender: sender, source: source)
        var time: [UInt8] = []
        time.put(UInt64(Self.now))
        shelf.write(time + offer.version, to: record.file(.unheard), in: section)
        shelf.write(delivery.encoded, to: record.file(.entries), in: section)
        shelf.write(items.encoded, to: record.file(.items), in: section)
        let names = Set(items.entries.map(\.storedName))
        for (place, old) in earlier.enumerated() {
            let isOfSameFiles = old.sender == sender && old.source == source
            if place + 1 >= Self.most
                || (isOfSameFiles && names.isSuperset(of: read(.items, of: old)?.entries.map(\.storedName) ?? []))
            {
                remove(old)
            }
        }
        return { [file = record.file(.unheard)] in shelf.remove(file, in: section) }
    }

    /// Forgets those of which nothing is left in the folder.
    package func prune(in destination: OpenFolder) {
        for record in records().all {
            guard let names = read(.items, of: record)?.entries.compactMap(\.storedName) else { continue }
            if names.allSatisfy({ (try? destination.status(of: $0.bytes)) == nil }) { remove(record) }
        }
    }

    private func remove(_ record: Record) { for part in Part.allCases { shelf.remove(record.file(part), in: section) } }
}
