import EarshotFiles
import EarshotProtocol
import EarshotSystem

/// Why files could not be stored, in words that name no folder, so that their sender may hear them.
struct StorageTrouble {
    let isDiskFull: Bool
    let words: String
    /// For the receiver. It starts with a space.
    let advice: String

    var code: EarshotError.Code { isDiskFull ? .diskFull : .storage }

    /// Nil for an error that is not about the disk.
    init?(_ error: any Error) {
        let makeRoom = " Once there is room, another try goes on where this stopped."
        switch error {
        case let error as FileError:
            (isDiskFull, words, advice) = (error.isDiskFull, error.description, error.isDiskFull ? makeRoom : "")
        case let error as BatchStorer.NoRoom:
            let (unit, name): (Int64, String) = error.missingBytes < 10 << 30 ? (1 << 20, "MiB") : (1 << 30, "GiB")
            (isDiskFull, advice) = (true, makeRoom)
            words =
                "it needs \((error.missingBytes - 1) / unit + 1) \(name) more (\(error.missingBytes) bytes)"
                + (error.isBesideOldFiles ? ", since a changed file is written beside the old one first" : "")
        case let error as Publisher.Blocked:
            (isDiskFull, advice) = (error.cause.isDiskFull, error.cause.isDiskFull ? makeRoom : "")
            words = "\(error.path.prefix(utf8Count: 120).escapedForDisplay) cannot be changed: \(error.cause)"
        case let error as StagedTree.Damage:
            let path = error.path.prefix(utf8Count: 120).escapedForDisplay
            (isDiskFull, advice) = (false, "")
            words = "something changed or deleted \(path) during the transfer; send again"
        case let error as Staging.LaterFormat:
            (isDiskFull, advice) = (false, " Update this one, or delete the .earshot-partial folders there.")
            words = "what was kept from an earlier try has format \(error.format), from a later Earshot"
        default: return nil
        }
    }
}
