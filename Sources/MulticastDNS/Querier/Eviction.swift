/// Chooses who leaves a full cache. Nothing in a packet proves an instance honest, so this goes by what a flood
/// cannot fake or must pay for: having come first, having an address of its own, and being heard again.
enum Eviction {
    /// Enough instances to make room for a batch of newcomers, so that one scan serves many packets.
    static func victims(among instances: some Collection<Instance>) -> [Name] {
        var seniors = 0
        var counts: [HostAddress: Int] = [:]
        var candidates: [(rank: Int, name: Name)] = []
        // The newest have had no time to resolve or to be heard again.
        for instance in instances.sorted(by: { $0.serial < $1.serial }).dropLast(Limits.newestInstances) {
            counts[instance.source, default: 0] += 1
            if instance.reported != nil, seniors < Limits.seniorInstances {
                seniors += 1
                continue
            }
            let isWithinShare = counts[instance.source, default: 0] <= Limits.instancesPerSource
            let standing = instance.reported == nil ? 0 : instance.wasHeardAgain ? 2 : 1
            candidates.append((rank: (isWithinShare ? 3 : 0) + standing, name: instance.name))
        }
        // The sort is stable, so among equals the oldest goes, and no flood keeps its places for good.
        let excess = instances.count - (Limits.instances - Limits.evictedTogether)
        return candidates.sorted { $0.rank < $1.rank }.prefix(max(0, excess)).map(\.name)
    }
}
