import EarshotFoundation

// What libFuzzer calls, when `scripts/fuzz` has built this folder as a program.

private let target: FuzzTarget = {
    let name = ProcessInfo.processInfo.environment["EARSHOT_FUZZ_TARGET"]
    guard let target = FuzzTarget.all.first(where: { $0.name == name }) else {
        fatalError("EARSHOT_FUZZ_TARGET must be one of \(FuzzTarget.all.map(\.name)).")
    }
    return target
}()

@_cdecl("LLVMFuzzerInitialize")
public func writeSeeds(_: UnsafeRawPointer, _: UnsafeRawPointer) -> Int32 {
    guard let folder = ProcessInfo.processInfo.environment["EARSHOT_FUZZ_CORPUS"] else { return 0 }
    do {
        for (number, seed) in try target.seeds().enumerated() {
            try Data(seed).write(to: URL(filePath: "\(folder)/seed-\(number)"))
        }
    } catch {
        fatalError("Cannot write the seeds: \(error)")
    }
    return 0
}

@_cdecl("LLVMFuzzerTestOneInput")
public func checkOneInput(_ start: UnsafePointer<UInt8>?, _ count: Int) -> Int32 {
    do { try target.check(Array(UnsafeBufferPointer(start: start, count: count))) } catch { fatalError("\(error)") }
    return 0
}
