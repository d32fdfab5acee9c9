import EarshotPlatform
import EarshotProtocol

/// The carrier of relayed connections: runs the platform's TLS over the core's tunnels. Use it on the loop only.
final class TunnelCarrier {
    private struct End {
        let tls: any SecureSession
        var isAnswered: Bool
    }

    private let engine: Engine
    private let report: (ConnectionID, StreamEvent) -> Void
    private var ends: [ConnectionID: End] = [:]
    private var records: [UInt8] = []

    init(engine: Engine, report: @escaping (ConnectionID, StreamEvent) -> Void) {
        (self.engine, self.report) = (engine, report)
    }

    func serve() {
        for (id, event) in engine.update({ $0.core.serveTunnels() }) {
            switch event {
            case .opened(let key): begin(id, dialling: key)
            case .accepted: begin(id, dialling: nil)
            case .received(let ciphertext):
                if ends[id]?.isAnswered == false {
                    ends[id]?.isAnswered = true
                    report(id, .reached)
                }
                decrypt(ciphertext, on: id)
            case .closed(let fault):
                ends[id] = nil
                engine.update { $0.core.closed(id, fault: fault) }
            }
        }
    }

    private func begin(_ id: ConnectionID, dialling key: KeyID?) {
        // The core may have closed it since.
        guard engine.updateWithoutClock({ $0.core.withRelay { $0.hasRoom(id) } }) else { return }
        do {
            ends[id] = End(tls: try engine.platform.makeSecureSession(dialling: key?.bytes), isAnswered: key == nil)
            if key != nil { decrypt([], on: id) }
        } catch {
            report(id, .closed(.broken("\(error)")))
        }
    }

    private func decrypt(_ ciphertext: [UInt8], on id: ConnectionID) {
        let events = ends[id]?.tls.receive(ciphertext, replies: &records) ?? []
        transmit(on: id)
        for event in events { report(id, event) }
    }

    private func transmit(on id: ConnectionID) {
        guard !records.isEmpty else { return }
        engine.updateWithoutClock { $0.core.withRelay { $0.write(records, to: id) } }
        records.removeAll(keepingCapacity: true)
    }

    private func connection(_ number: Int) -> ConnectionID { ConnectionID(carrier: .relay, number: number) }
}

extension TunnelCarrier: ByteStreams {
    func dial(_ id: Int, _ target: DialTarget) -> StreamFault? {
        engine.update { $0.core.withRelay { $0.dial(connection(id)) } }
        return nil
    }

    func hasRoom(_ id: Int) -> Bool { engine.updateWithoutClock { $0.core.withRelay { $0.hasRoom(connection(id)) } } }

    func write(_ bytes: [UInt8], to id: Int) {
        let fault = ends[connection(id)]?.tls.encrypt(bytes, into: &records)
        transmit(on: connection(id))
        if let fault { report(connection(id), .closed(fault)) }
    }

    func finish(_ id: Int) { engine.update { $0.core.withRelay { $0.finish(connection(id)) } } }

    func close(_ id: Int) {
        ends[connection(id)] = nil
        engine.update { $0.core.withRelay { $0.close(connection(id)) } }
    }
}
