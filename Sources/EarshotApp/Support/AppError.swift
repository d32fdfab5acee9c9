import Earshot
import EarshotLocalSend

/// Something that the person asked for and that cannot be done. The message is fit to show.
public struct AppError: Error, Sendable {
    public let code: String
    public let message: String

    public init(_ code: String, _ message: String) {
        self.code = code
        self.message = message
    }

    public init(_ error: any Error) {
        switch error {
        case let error as AppError: self = error
        case let error as EarshotError: self.init(error.code.description, error.message)
        case let error as LocalSend.PINNeeded: self.init("pinNeeded", error.message)
        case is CancellationError: self.init("interrupted", "Interrupted.")
        default: self.init("failed", "\(error)".escapedForDisplay)
        }
    }
}
