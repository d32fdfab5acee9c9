/// A set of message numbers that fills up from zero, mostly in order. In order it is one counter.
struct NumberSet {
    /// Every number below it is in the set.
    private(set) var prefix: UInt64 = 0
    private(set) var count: UInt64 = 0
    /// Ascending, with a gap before each.
    private var beyond: [Range<UInt64>] = []

    var gapCount: Int { beyond.count }

    /// For each of these ascending numbers, how many below it are missing from the set. It takes one pass.
    func countMissing(below ends: [UInt64]) -> [Int] {
        var (rest, passed) = (beyond[...], UInt64(0))
        return ends.map { end in
            while let range = rest.first, range.upperBound <= end { passed += UInt64(rest.removeFirst().count) }
            return Int(end - min(prefix, end) - passed) - (rest.first?.clamped(to: 0..<end).count ?? 0)
        }
    }

    /// Gives how many of the numbers are new.
    @discardableResult
    @inline(__always)
    mutating func insert(_ numbers: Range<UInt64>) -> UInt64 {
        guard numbers.upperBound > prefix, !numbers.isEmpty else { return 0 }
        let before = count
        if beyond.isEmpty, numbers.lowerBound <= prefix {
            (prefix, count) = (numbers.upperBound, numbers.upperBound)
        } else {
            merge(max(numbers.lowerBound, prefix)..<numbers.upperBound)
        }
        return count - before
    }

    private mutating func merge(_ numbers: Range<UInt64>) {
        let first = beyond.partitionPoint { $0.upperBound >= numbers.lowerBound }
        let touched = first..<beyond.partitionPoint { $0.lowerBound > numbers.upperBound }
        var merged = numbers
        for range in beyond[touched] {
            merged = min(merged.lowerBound, range.lowerBound)..<max(merged.upperBound, range.upperBound)
            count -= UInt64(range.count)
        }
        count += UInt64(merged.count)
        if merged.lowerBound == prefix {
            prefix = merged.upperBound
            beyond.removeSubrange(touched)
        } else {
            beyond.replaceSubrange(touched, with: CollectionOfOne(merged))
        }
    }
}

extension [Range<UInt64>] {
    /// Lengthens the last range if the new one follows on.
    mutating func extend(with range: Range<UInt64>) {
        guard let last, last.upperBound == range.lowerBound else { return append(range) }
        self[count - 1] = last.lowerBound..<range.upperBound
    }
}
