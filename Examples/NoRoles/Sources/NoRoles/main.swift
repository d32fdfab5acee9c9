// Connects to every copy of itself nearby, and sends them each line that you type.
// Ctrl-Z goes to the background, `fg` comes back, and Ctrl-D quits.

import MultipeerConnectivity

/// Writes at once, even to a pipe, and keeps other devices' control characters off the terminal.
func show(_ line: String) {
    let printable = line.unicodeScalars.filter { $0.properties.generalCategory != .control }
    FileHandle.standardOutput.write(Data("\(String(printable))\n".utf8))
}

func describe(_ peerID: MCPeerID) -> String { "\(peerID.displayName) #\(String(peerID.hash, radix: 16))" }

let manager = PeerManager()
let center = NotificationCenter.default

_ = center.addObserver(forName: .deviceDidChangeState, object: nil, queue: nil) { notification in
    guard let device = notification.object as? Device else { return }
    switch device.state {
    case .connecting: show("Connecting: \(describe(device.peerID))")
    case .connected: show("Connected: \(describe(device.peerID))")
    case .notConnected: show("Not connected: \(describe(device.peerID))")
    @unknown default: break
    }
}

_ = center.addObserver(forName: .deviceDidReceiveMessage, object: nil, queue: nil) { notification in
    guard let device = notification.object as? Device, let message = device.lastMessage else { return }
    show("<\(device.peerID.displayName)> \(message.text)")
}

manager.start()
show("This is \(describe(manager.myPeerID)). Type a line to send it to everyone.")

Thread.detachNewThread {
    while let line = readLine() {
        DispatchQueue.main.async {
            for device in manager.connectedDevices {
                do { try device.send(Message(text: line)) } catch { show("Not sent: \(error.localizedDescription)") }
            }
        }
    }
    DispatchQueue.main.async {
        manager.stop()
        exit(0)
    }
}

RunLoop.main.run()
