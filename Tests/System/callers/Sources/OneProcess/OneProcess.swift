import MultipeerConnectivity

/// Runs the networking layers of both examples, with several peers of each, and prints what they hear.
@main @MainActor
enum OneProcess {
    nonisolated static func show(_ line: String) { FileHandle.standardOutput.write(Data("\(line)\n".utf8)) }

    static func main() {
        withExtendedLifetime((startWithNoRoles(), startByConsent())) { RunLoop.main.run() }
    }

    static func startWithNoRoles() -> [PeerManager] {
        let center = NotificationCenter.default
        _ = center.addObserver(forName: .deviceDidChangeState, object: nil, queue: nil) { notification in
            guard let device = notification.object as? Device, device.state == .connected else { return }
            do { try device.send(Message(text: "hello")) } catch { show("\(error)") }
        }
        _ = center.addObserver(forName: .deviceDidReceiveMessage, object: nil, queue: nil) { notification in
            guard let device = notification.object as? Device, let text = device.lastMessage?.text else { return }
            show("\(device.session.myPeerID.displayName) heard \(text) from \(device.peerID.displayName)")
        }
        let managers = ["north", "east", "south", "west"].map { PeerManager(name: $0) }
        for manager in managers { manager.start() }
        return managers
    }

    /// The host invites both guests, who then meet with no invitation.
    static func startByConsent() -> [ChatRoom] {
        ["host", "ann", "ben"].map { name in
            let room = ChatRoom(name: name)
            room.isDiscoverable = name != "host"
            room.onEvent = { [unowned room] event in
                switch event {
                case .found(let peerID) where name == "host": room.invite(peerID)
                case .invited(let peerID): room.answer(peerID, accepting: true)
                case .changed(_, .connected): do { try room.say("hello") } catch { show("\(error)") }
                case .said(let sender, let text): show("\(name) heard \(text) from \(sender)")
                default: break
                }
            }
            return room
        }
    }
}
