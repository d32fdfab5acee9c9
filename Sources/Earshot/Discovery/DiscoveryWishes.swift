import EarshotProtocol

/// What the app has asked of discovery.
struct DiscoveryWishes {
    struct Join {
        let session: SessionID
        let service: String
        let requiredInfo: [String: String]
    }

    struct Advertisement {
        var info: [String: String]
        /// Begun by `joinNearby` and not by the app, so it ends with the last session that joins.
        var isImplicit: Bool
    }

    var advertised: [String: Advertisement] = [:]
    var browsers = Counts()
    private(set) var joins: [Join] = []

    mutating func add(_ join: Join, advertising: Bool) {
        removeJoin(of: join.session)
        joins.append(join)
        if advertising, advertised[join.service] == nil {
            advertised[join.service] = Advertisement(info: [:], isImplicit: true)
        }
    }

    mutating func removeJoin(of session: SessionID) {
        joins.removeAll { $0.session == session }
        advertised = advertised.filter { service, advertisement in
            !advertisement.isImplicit || joins.contains { $0.service == service }
        }
    }
}

/// What discovery is to do now.
struct DiscoveryPlan {
    var port: UInt16 = 0
    var advertised: [(service: String, text: [[UInt8]])] = []
    var browsed: [String] = []
}

extension EngineState {
    var textRecords: [(service: String, text: [[UInt8]])] {
        guard !core.isHidden else { return [] }
        return wishes.advertised.sorted { $0.key < $1.key }.map { service, advertisement in
            let invites = wishes.joins.contains { $0.service == service }
            let record = TextRecord(
                node: core.me, invitesByItself: invites, info: advertisement.info, isEphemeral: homeFolder == nil)
            return (service, record.strings)
        }
    }

    var discoveryPlan: DiscoveryPlan {
        guard phase == .running else { return DiscoveryPlan() }
        let joined = wishes.joins.map(\.service)
        // A peer names the service of its link, so that name is checked like any other input.
        let searched = core.searchedServices.compactMap { try? Validate.service($0) }
        return DiscoveryPlan(
            port: port, advertised: textRecords, browsed: (wishes.browsers.services + joined + searched).uniqued())
    }

    mutating func publishNearby() {
        let byRadio = core.descriptions.compactMap(NearbyPeer.init)
        nearby = byRadio.isEmpty ? onNetwork : (byRadio + onNetwork).merged
        core.setSightings(nearby.map(\.sighting))
        for join in wishes.joins { offerNearby(to: join) }
        raise(.overview)
    }

    func offerNearby(to join: DiscoveryWishes.Join) {
        let wanted = nearby.filter { peer in
            peer.service == join.service && join.requiredInfo.allSatisfy { peer.info[$0.key] == $0.value }
        }
        core.setNearby(wanted.map(\.sighting), service: join.service, in: join.session)
    }
}
