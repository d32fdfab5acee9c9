import Earshot
import EarshotGroups
import EarshotHTTP

/// An app's own web files, with `earshot.js` beside them.
struct AppPages: GuestPages {
    private let files: WebFolder
    private let group: Group
    private let maps: GuestMaps
    private let options: GuestServer.Options

    /// The host takes part in the group from now on, since a guest cannot lead and needs a leader for its clock.
    init(_ files: WebFolder, of session: Session, options: GuestServer.Options) {
        (self.files, group, self.options) = (files, Group(session), options)
        maps = GuestMaps(of: group)
    }

    /// People pass on what is in their address bar.
    var isAddressEnough: Bool { false }

    func answer(_ request: HTTPRequest) throws -> HTTPResponse? {
        if request.path.first == "api" { return nil }
        switch request.route {
        case "GET earshot.js": return HTTPResponse(.bytes(PackageResources.earshot_js), named: "earshot.js")
        case "GET earshot.d.ts": return HTTPResponse(.bytes(PackageResources.earshot_d_ts), named: "earshot.d.ts")
        default: return try files.answer(request)
        }
    }

    func attendant(for visit: Visit) -> any Attendant {
        Bridge(for: visit, hostGroup: group, maps: maps, options: options)
    }
}
