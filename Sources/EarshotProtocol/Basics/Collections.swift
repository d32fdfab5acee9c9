/// First in, first out, in amortized constant time.
struct Queue<Element> {
    private var storage: [Element?] = []
    private var head = 0

    var count: Int { storage.count - head }
    var isEmpty: Bool { head == storage.count }
    var first: Element? { self[0] }

    subscript(offset: Int) -> Element? { offset < count ? storage[head + offset] : nil }

    mutating func append(_ element: Element) { storage.append(element) }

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
    private(set) var keys: [Key] = []
    private var storage: [Key: Value] = [:]

    var count: Int { keys.count }
    var isEmpty: Bool { keys.isEmpty }
    /// A copy, so the table may change during a loop over it.
    var values: [Value] { keys.compactMap { storage[$0] } }

    subscript(key: Key) -> Value? {
        get { storage[key] }
        set {
            if let newValue {
                if storage.updateValue(newValue, forKey: key) == nil { keys.append(key) }
            } else if storage.removeValue(forKey: key) != nil, let index = keys.firstIndex(of: key) {
                keys.remove(at: index)
            }
        }
    }

    mutating func dropOldest(keeping limit: Int) {
        while keys.count > limit { storage[keys.removeFirst()] = nil }
    }
}

extension Sequence where Element: Hashable {
    /// The first of each, in order.
    package func uniqued() -> [Element] {
        var seen: Set<Element> = []
        return filter { seen.insert($0).inserted }
    }
}
