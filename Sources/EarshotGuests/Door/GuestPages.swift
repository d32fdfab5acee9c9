import Earshot
import EarshotHTTP

/// What a ``GuestServer`` serves. An app's folder with `earshot.js` is one kind, and the `earshot` command has its own.
@_spi(Pages) public protocol GuestPages: Sendable {
    /// Whether a guest's address alone lets a browser act as that guest during a visit. To begin another, and
    /// otherwise for each call, it needs its key too.
    var isAddressEnough: Bool { get }

    /// For whoever has the link or a guest's address. Nil leaves the request to the guest's attendant.
    func answer(_ request: HTTPRequest) throws -> HTTPResponse?
    /// Called before the guest asks to join.
    func attendant(for visit: Visit) -> any Attendant
    /// For pages that throw errors of their own.
    func describe(_ error: any Error) -> HTTPError
}

extension GuestPages {
    public func describe(_ error: any Error) -> HTTPError { HTTPError(error) }
}

/// Serves one guest's routes, for one visit.
@_spi(Pages) public protocol Attendant: AnyObject, Sendable {
    func handle(_ request: HTTPRequest) async throws -> Handling
    func admitted() async
    /// The host is about to leave its session. It waits up to a second for this.
    func hostIsLeaving() async
    /// Called once, whether it was admitted or not.
    func ended(_ ending: Visit.Ending) async
}
