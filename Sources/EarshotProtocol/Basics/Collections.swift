/// First in, first out, in amortized constant time.
struct Queue<Element>: Sequence {
    private var storage: [Element?] = []
    private var head = 0

    var count: Int { storage.count - head }
    var isEmpty: Bool { head == storage.count }
    var first: Element? { self[0] }

    subscript(offset: Int) -> Element? { offset < count ? storage[head + offset] : nil }

    func makeIterator() -> some IteratorProtocol<Element> { storage[head...].lazy.compactMap(\.self).makeIterator() }

    mutating func append(_ element: Element) { storage.append(element) }

    mutating func removeAll(where isUnwanted: (Element) -> Bool) {
        storage.removeAll { $0.map(isUnwanted) ?? true }
        head = 0
    }

    @discardableResult
    mutating func popFirst() -> Element? {
        guard head < storage.count else { return nil }
        let element = storage[head].take()
        head += 1
        if head == storage.count || (head >= 1024 && head * 2 >= storage.count) {
            storage.removeFirst(head)
            head = 0
        }
        return element
    }
}

/// A dictionary that iterates in order of insertion, so that a seeded run repeats exactly.
struct OrderedTable<Key: Hashable, Value> {
    /// Up to here, comparing keys is quicker than hashing one.
    private static var mostCompared: Int { 4 }

    private(set) var keys: [Key] = []
    /// A value, so the table may change during a loop over it.
    private(set) var values: [Value] = []
    /// Ascending. Unlike positions, they stay the same when an earlier entry goes.
    private var serials: [Int] = []
    private var serialOfKey: [Key: Int] = [:]

    var count: Int { keys.count }
    var isEmpty: Bool { keys.isEmpty }

    subscript(key: Key) -> Value? {
        get { index(of: key).map { values[$0] } }
        set {
            guard let index = index(of: key) else {
                guard let newValue else { return }
                let serial = (serials.last ?? 0) + 1
                keys.append(key)
                values.append(newValue)
                serials.append(serial)
                serialOfKey[key] = serial
                return
            }
            if let newValue { values[index] = newValue } else { remove(at: index) }
        }
    }

    /// Changes a value in place, with one look-up and no copy. Nil if there is none.
    mutating func change<Result>(_ key: Key, _ body: (inout Value) -> Result) -> Result? {
        index(of: key).map { body(&values[$0]) }
    }

    mutating func dropOldest(keeping limit: Int) {
        while keys.count > limit { remove(at: 0) }
    }

    private func index(of key: Key) -> Int? {
        guard keys.count > Self.mostCompared else { return keys.firstIndex(of: key) }
        return serialOfKey[key].map { serial in serials.partitionPoint { $0 >= serial } }
    }

    private mutating func remove(at index: Int) {
        serialOfKey[keys.remove(at: index)] = nil
        values.remove(at: index)
        serials.remove(at: index)
    }
}

extension Sequence where Element: Hashable {
    /// The first of each, in order.
    package func uniqued() -> [Element] {
        var seen: Set<Element> = []
        return filter { seen.insert($0).inserted }
    }
}

extension Array {
    /// The first index from which `holds` is true, found by halving. It must be false before that, and true after.
    func partitionPoint(where holds: (Element) -> Bool) -> Int {
        var (low, high) = (0, count)
        while low < high {
            let middle = (low + high) / 2
            if holds(self[middle]) { high = middle } else { low = middle + 1 }
        }
        return low
    }
}
