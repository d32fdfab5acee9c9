/// What a test has done to the whole network.
struct NetworkFaults {
    var latency = Duration.milliseconds(1)
    var loss = 0.0
    var dropsMulticast = false
    var barriers: Set<Set<Int>> = []
}

/// What a test has done to one host.
struct HostFaults {
    var isCutOff = false
    var isAsleep = false
    var blocksConnections = false
    var blocksMulticast = false
    var blocksPackets = false
    var isInRadioRange = true

    var isOnAir: Bool { isInRadioRange && !isAsleep }
}
