internal import CEarshotQREncode
import Earshot

/// A text as a square that a phone's camera reads.
public struct QRCode: Sendable {
    /// The light border that a scanner needs.
    private static let margin = 4

    private let width: Int
    private let modules: [Bool]

    /// - Throws: `tooLarge` beyond 2,953 bytes.
    public init(_ text: String) throws {
        guard let code = QRcode_encodeString(text, 0, QR_ECLEVEL_L, QR_MODE_8, 1) else {
            throw EarshotError(.tooLarge, "The text is too long for a QR code.")
        }
        defer { QRcode_free(code) }
        width = Int(code.pointee.width)
        modules = UnsafeBufferPointer(start: code.pointee.data, count: width * width).map { $0 & 1 == 1 }
    }

    /// Two rows of modules in each line of block characters.
    /// - Parameter usesColor: Black on white, whatever the terminal's colours. Without, it suits a dark background.
    public func lines(usesColor: Bool) -> String {
        let range = -Self.margin..<width + Self.margin
        return stride(from: range.lowerBound, to: range.upperBound, by: 2).map { y in
            let line = range.map { x in ["█", "▄", "▀", " "][(isDark(x, y) ? 1 : 0) + (isDark(x, y + 1) ? 2 : 0)] }
            return usesColor ? "\u{1B}[97;40m\(line.joined())\u{1B}[0m" : line.joined()
        }
        .joined(separator: "\n")
    }

    /// A whole SVG document, which scales to any size.
    public var svg: String {
        let squares = modules.indices.filter { modules[$0] }.map {
            "M\($0 % width + Self.margin) \($0 / width + Self.margin)h1v1h-1z"
        }
        let side = width + 2 * Self.margin
        return """
            <svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 \(side) \(side)" shape-rendering="crispEdges">\
            <rect width="\(side)" height="\(side)" fill="#fff"/><path d="\(squares.joined())"/></svg>
            """
    }

    private func isDark(_ x: Int, _ y: Int) -> Bool {
        (0..<width).contains(x) && (0..<width).contains(y) && modules[y * width + x]
    }
}
