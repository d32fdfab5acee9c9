import Foundation

/// Writes a JSON line for the runner, at once.
func report(_ event: String, _ figures: KeyValuePairs<String, Double> = [:]) {
    let fields = figures.map { #", "\#($0)": \#($1)"# }.joined()
    FileHandle.standardOutput.write(Data((#"{"event": "\#(event)"\#(fields)}"# + "\n").utf8))
}

func report(elapsed: Duration) { report("result", ["seconds": elapsed / .seconds(1)]) }

func report(roundTrips: [Duration]) {
    let sorted = roundTrips.sorted().map { $0 / .seconds(1) }
    report("result", ["median": sorted[sorted.count / 2], "p99": sorted[(sorted.count - 1) * 99 / 100]])
}

func fail(_ reason: String) -> Never {
    FileHandle.standardError.write(Data("\(reason)\n".utf8))
    exit(1)
}

func verify(_ isRight: Bool) {
    if !isRight { fail("What arrived is not what was sent.") }
}
