import EarshotLibC

/// Tells that the system has slept, by the gap between a clock that runs then and one that does not.
struct SleepMeter {
    private var total = Self.read()

    /// Since the last call.
    mutating func hasGrown() -> Bool {
        let before = exchange(&total, with: Self.read())
        return total - before > 1
    }

    private static func read() -> Int {
        var (withSleep, awake) = (timespec(), timespec())
        clock_gettime(clockWithSleep, &withSleep)
        clock_gettime(clockWithoutSleep, &awake)
        return withSleep.tv_sec - awake.tv_sec
    }
}
