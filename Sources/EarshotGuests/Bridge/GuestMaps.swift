import Earshot
import EarshotFoundation
import EarshotGroups
import EarshotHTTP
import EarshotLocking

/// The shared maps as guests may use them. All guests read and write the host's own copy, within a share of its room.
final class GuestMaps: Sendable {
    private struct State {
        var names: Set<String> = []
        /// By map and key: the size of what a guest has last written there, and that guest.
        var written: [[String]: (size: Int, writer: PeerID)] = [:]
    }

    private let group: Group
    private let state = Lock(State())

    init(of group: Group) { self.group = group }

    func map(named name: String) throws -> SharedMap<Data> {
        try state.withLock { state in
            guard state.names.contains(name) || state.names.count < GuestLimits.mapsOfAll else {
                throw HTTPError(
                    "busy", "This host's guests have opened \(GuestLimits.mapsOfAll) maps, which is the most.")
            }
            state.names.insert(name)
        }
        return group.sharedJSON(named: name)
    }

    /// With no JSON, it removes the key.
    func write(_ json: String?, for key: String, in name: String, by writer: PeerID) throws {
        guard group.writers(ofMapNamed: name) == .anyone else {
            throw HTTPError("notPermitted", "Only the leader writes to \"\(name)\", and a guest never leads.")
        }
        let map = try map(named: name)
        try state.withLock { state in
            guard let json else {
                try map.remove(key)
                state.written[[name, key]] = nil
                return
            }
            let size = 128 + name.utf8.count + key.utf8.count + json.utf8.count
            var (own, all) = (size, size)
            for (place, other) in state.written where place != [name, key] {
                (own, all) = (own + (other.writer == writer ? other.size : 0), all + other.size)
            }
            guard own <= GuestLimits.sharedBytes, all <= GuestLimits.sharedBytesOfAll else {
                throw HTTPError("tooLarge", "A guest may keep 256 KiB in the group's maps, and all guests 2 MiB.")
            }
            try map.set(Data(json.utf8), for: key)
            state.written[[name, key]] = (size, writer)
        }
    }
}
