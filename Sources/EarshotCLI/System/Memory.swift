import Glibc

/// Else glibc hands a transfer's buffers back to the kernel and faults them in again, for every batch. It holds for the
/// whole process, so the command does it and not the library.
func keepFreedBuffers() {
    // Swift's Glibc module leaves out malloc.h.
    guard let symbol = dlsym(nil, "mallopt") else { return }
    let mallopt = unsafeBitCast(symbol, to: (@convention(c) (Int32, Int32) -> Int32).self)
    let (trimThreshold, mmapThreshold): (Int32, Int32) = (-1, -3)
    _ = mallopt(mmapThreshold, 2 << 20)
    _ = mallopt(trimThreshold, 8 << 20)
}
