import Earshot
import EarshotLibC

public func describe(errno code: Int32) -> String { String(cString: strerror(code)).lowercased() }

/// For values that are not negative.
public func decimal(_ value: Double, places: Int) -> String {
    let scale = (0..<places).reduce(1) { product, _ in product * 10 }
    let scaled = Int((value * Double(scale)).rounded())
    return places == 0 ? String(scaled) : "\(scaled / scale).\(String(scale + scaled % scale).dropFirst())"
}

public func counted(_ count: Int, _ noun: String) -> String { "\(count) \(noun)\(count == 1 ? "" : "s")" }

extension Duration {
    public var inMilliseconds: String { "\(decimal(self / .milliseconds(1), places: 2)) ms" }

    public var inSeconds: String {
        let seconds = self / .seconds(1)
        return "\(decimal(seconds, places: seconds < 10 && seconds != seconds.rounded() ? 1 : 0)) s"
    }
}

extension Duration {
    public var roughly: String {
        let seconds = Int((self / .seconds(1)).rounded())
        if seconds < 60 { return inSeconds }
        return seconds < 3600
            ? "\(seconds / 60) min \(seconds % 60) s" : "\(seconds / 3600) h \(seconds % 3600 / 60) min"
    }
}

extension Int64 {
    private static let units = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]

    public var inBytes: String {
        guard self >= 1024 else { return "\(self) \(self == 1 ? "byte" : "bytes")" }
        let power = (Self.bitWidth - 1 - leadingZeroBitCount) / 10
        return "\(decimal(Double(self) / Double(Int64(1) << (10 * power)), places: 1)) \(Self.units[power - 1])"
    }

    /// Reads `1500`, `1.5M` or `2GiB` in powers of 1,024, and `2GB` in powers of 1,000, as GNU's tools do.
    public init?(size text: String) {
        let digits = text.prefix { $0.isASCII && ($0.isNumber || $0 == ".") }
        let unit = text.dropFirst(digits.count).drop(while: \.isWhitespace).uppercased()
        guard var size = Double(digits) else { return nil }
        if !["", "B"].contains(unit) {
            guard let power = Self.units.firstIndex(where: { $0.first == unit.first }),
                ["", "B", "IB"].contains(unit.dropFirst())
            else { return nil }
            for _ in 0...power { size *= unit.dropFirst() == "B" ? 1000 : 1024 }
        }
        self = size < 9e18 ? Int64(size) : .max
    }
}

extension FileSummary {
    public var label: String { Transfer(self).label(entryCount: entryCount) }
}

extension Transfer {
    public var label: String { label(entryCount: fileCount) }

    /// The figures come first, so that no name can push them out of sight.
    func label(entryCount: Int) -> String {
        let shown = items.prefix(3).map(\.name).map { name in
            let start = String(name.unicodeScalars.prefix(60))
            return "\"\(start.escapedForDisplay)\(start == name ? "" : "…")\""
        }
        let more = itemCount > shown.count ? " and \(itemCount - shown.count) more" : ""
        // A few folders go without saying. Thousands would fill a disk unannounced.
        let others =
            fileCount >= 0 && entryCount > fileCount && entryCount - fileCount > 100
            ? " and \(entryCount - fileCount) folders or links" : ""
        return "\(counted(fileCount, "file"))\(others), \(total.inBytes): \(shown.joined(separator: ", "))\(more)"
    }
}

extension [String] {
    /// As in "a, b and c".
    public var listed: String {
        count < 2 ? joined() : "\(dropLast().joined(separator: ", ")) and \(suffix(1).joined())"
    }
}
