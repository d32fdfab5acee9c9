import Earshot

/// The doctor's findings, for a list that is empty.
struct Findings: Encodable {
    struct Interface: Encodable {
        let name: String
        let addresses: [String]
        let skipped: String?
    }

    let cause: String
    let explanation: String
    let advice: String
    let interfaces: [Interface]

    init(_ diagnosis: Diagnosis) {
        (cause, explanation, advice) = (diagnosis.cause.rawValue, diagnosis.explanation, diagnosis.advice)
        interfaces = diagnosis.interfaces.map {
            Interface(name: $0.name, addresses: $0.hosts, skipped: $0.reasonSkipped)
        }
    }
}
