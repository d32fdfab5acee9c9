import EarshotLibC
import EarshotPlatform

/// Throws unless this many more files can be opened. libuv and Dispatch abort if they cannot make their own.
func requireDescriptors(_ count: Int, toDo purpose: String) throws(PlatformError) {
    var limit = rlimit()
    guard getrlimit(openFileLimit, &limit) == 0 else { return }
    // Numbers are given out from below, so the free ones are found soonest from above.
    var missing = count
    for number in (0..<Int32(clamping: limit.rlim_cur)).reversed() where fcntl(number, F_GETFD) < 0 {
        missing -= 1
        if missing == 0 { return }
    }
    throw PlatformError("cannot \(purpose): too many open files (raise the limit with ulimit -n)")
}
