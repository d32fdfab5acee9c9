import EarshotPlatform
import EarshotProtocol

/// What the app has asked discovery to do, and whom it has found. It keeps the core told of both.
final class DiscoveryState {
    /// What is to be on the air now.
    struct Plan {
        var advertised: [Advertisement] = []
        var browsed: [String] = []
    }

    /// A session that invites whom it finds.
    struct Join {
        let session: SessionID
        let service: String
        let requiredInfo: [String: String]
    }

    /// Those that are seen on the network or by radio.
    private(set) var nearby: [NearbyPeer] = []
    private var onNetwork: [NearbyPeer] = []
    /// One that `joinNearby` has begun is implicit, and ends with the last session that joins.
    private var advertised: [String: (info: [String: String], isImplicit: Bool)] = [:]
    private var browsers = Counts<String>()
    private var joins: [Join] = []

    private let core: NodeCore
    private let waiters: Waiters
    private let loopWork: LoopWork
    private let isEphemeral: Bool

    init(core: NodeCore, waiters: Waiters, loopWork: LoopWork, isEphemeral: Bool) {
        self.core = core
        self.waiters = waiters
        self.loopWork = loopWork
        self.isEphemeral = isEphemeral
    }

    // MARK: What the app asks

    /// Also while the node is hidden.
    func isAdvertised(_ service: String) -> Bool { advertised[service] != nil }

    /// Nil ends the advertisement.
    func advertise(_ service: String, info: [String: String]?) {
        advertised[service] = info.map { ($0, false) }
        planChanged()
    }

    func countBrowsers(of service: String, change: Int) {
        browsers.add(service, change)
        planChanged()
    }

    func begin(_ join: Join, advertising: Bool) {
        endJoin(of: join.session)
        joins.append(join)
        core.setRequiredInfo(join.requiredInfo, in: join.session)
        if advertising, advertised[join.service] == nil { advertised[join.service] = ([:], true) }
        planChanged()
        offerNearby(to: join)
    }

    func endJoin(of session: SessionID) {
        guard let index = joins.firstIndex(where: { $0.session == session }) else { return }
        joins.remove(at: index)
        advertised = advertised.filter { service, entry in !entry.isImplicit || joins.contains { $0.service == service }
        }
        planChanged()
    }

    func setHidden(_ isOn: Bool) {
        core.setHidden(isOn)
        planChanged()
    }

    func endAll() {
        (advertised, browsers, joins) = ([:], Counts(), [])
        planChanged()
    }

    func plan(listeningOn port: UInt16) -> Plan {
        // A peer names the service of its link, so that name is checked like any other input.
        let searched = core.searchedServices.compactMap { try? Validate.service($0) }
        return Plan(
            advertised: textRecords.map { Advertisement(service: $0, port: port, text: $1) },
            browsed: (browsers.keys.sorted() + joins.map(\.service) + searched).uniqued())
    }

    private var textRecords: [(service: String, text: [[UInt8]])] {
        guard !core.isHidden else { return [] }
        return advertised.sorted { $0.key < $1.key }.map { service, entry in
            let invites = joins.contains { $0.service == service }
            return (
                service,
                TextRecord(node: core.me, invitesByItself: invites, info: entry.info, isEphemeral: isEphemeral).strings
            )
        }
    }

    private func planChanged() {
        core.setAdvertised(Dictionary(uniqueKeysWithValues: textRecords))
        loopWork.add(.updateDiscovery)
        waiters.raise(.node)
    }

    // MARK: What is found

    /// With nil, only what the radio hears has changed.
    func publish(onNetwork peers: [NearbyPeer]?) {
        onNetwork = peers ?? onNetwork
        let byRadio = core.descriptions.compactMap(NearbyPeer.init)
        nearby = byRadio.isEmpty ? onNetwork : (byRadio + onNetwork).merged
        core.setSightings(nearby.map(\.sighting))
        joins.forEach(offerNearby)
        waiters.raise(.overview)
    }

    private func offerNearby(to join: Join) {
        let wanted = nearby.filter { peer in
            peer.service == join.service && join.requiredInfo.allSatisfy { peer.info[$0.key] == $0.value }
        }
        core.setNearby(wanted.map(\.sighting), service: join.service, in: join.session)
    }
}
