extension String {
    func padded(to width: Int) -> String { self + String(repeating: " ", count: Swift.max(0, width - count)) }
}

/// For values that are not negative.
func decimal(_ value: Double, places: Int) -> String {
    let scale = (0..<places).reduce(1) { product, _ in product * 10 }
    let scaled = Int((value * Double(scale)).rounded())
    return places == 0 ? String(scaled) : "\(scaled / scale).\(String(scale + scaled % scale).dropFirst())"
}

func counted(_ count: Int, _ noun: String) -> String { "\(count) \(noun)\(count == 1 ? "" : "s")" }

extension Duration {
    var inMilliseconds: String { "\(decimal(self / .milliseconds(1), places: 2)) ms" }

    var inSeconds: String {
        let seconds = self / .seconds(1)
        return "\(decimal(seconds, places: seconds < 10 && seconds != seconds.rounded() ? 1 : 0)) s"
    }
}
