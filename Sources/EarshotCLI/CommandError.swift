import Earshot
import EarshotApp
import EarshotLocalSend

/// Why a command failed, with the code that `--json` shows.
struct CommandError: Error, Codable {
    let code: String
    let message: String
    /// Set when the details were printed as they happened, and only the exit status is left to give.
    var isReported = false

    var isUsage: Bool { code == "usage" }

    static func usage(_ message: String) -> CommandError { CommandError(code: "usage", message: message) }

    static let reported = CommandError(code: "failed", message: "", isReported: true)
}

extension CommandError {
    init(_ error: any Error) {
        switch error {
        case let error as CommandError: self = error
        case let error as AppError: self.init(code: error.code, message: error.message)
        case let error as EarshotError:
            let hints: [EarshotError.Code: String] = [
                .notPaired: " \"earshot pair\" does that.", .wrongKey: " Use --key-file FILE on both.",
            ]
            self.init(
                code: error.code == .invalidArgument ? "usage" : error.code.description,
                message: error.message + hints[error.code, default: ""])
        case let error as LocalSend.PINNeeded:
            self.init(code: "pinNeeded", message: "\(error.message) Give it with --pin.")
        case is CancellationError: self.init(code: "interrupted", message: "Interrupted.")
        default: self.init(code: "failed", message: "\(error)".escapedForDisplay)
        }
    }
}
