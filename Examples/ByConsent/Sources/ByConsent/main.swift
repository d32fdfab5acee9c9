// A chat in which nobody is seen, or joined, without agreeing to it. Ctrl-D quits.

import MultipeerConnectivity

let help = "Commands: /show, /hide, /list, /invite NAME, /accept NAME, /decline NAME. Other lines go to the chat."

/// Writes at once, even to a pipe, and keeps other devices' control characters off the terminal.
func show(_ line: String) {
    let printable = line.unicodeScalars.filter { $0.properties.generalCategory != .control }
    FileHandle.standardOutput.write(Data("\(String(printable))\n".utf8))
}

func describe(_ event: ChatRoom.Event) -> String {
    switch event {
    case .found(let peerID): "Found: \(peerID.displayName)"
    case .lost(let peerID): "Lost: \(peerID.displayName)"
    case .invited(let peerID): "Invited by \(peerID.displayName). Answer within a minute, with /accept or /decline."
    case .changed(let name, .connecting): "Connecting: \(name)"
    case .changed(let name, .connected): "Connected: \(name)"
    case .changed(let name, _): "Not connected: \(name)"
    case .said(let name, let text): "<\(name)> \(text)"
    }
}

@MainActor func obey(_ line: String, in room: ChatRoom) {
    let command = line.prefix { $0 != " " }
    let name = line.dropFirst(command.count + 1)
    switch command {
    case "/show", "/hide":
        room.isDiscoverable = command == "/show"
        show(room.isDiscoverable ? "You are discoverable." : "You are hidden.")
    case "/list":
        show("Nearby: \(room.nearby.isEmpty ? "nobody" : room.nearby.map(\.displayName).joined(separator: ", "))")
    case "/invite":
        guard let peerID = room.nearby.first(where: { $0.displayName == name }) else {
            return show("Nobody nearby has that name.")
        }
        room.invite(peerID)
    case "/accept", "/decline":
        guard let peerID = room.inviters.first(where: { $0.displayName == name }) else {
            return show("Nobody of that name has invited you.")
        }
        room.answer(peerID, accepting: command == "/accept")
    case _ where command.hasPrefix("/"):
        show(help)
    default:
        do {
            try room.say(line)
        } catch MCError.notConnected {
            show("Nobody is connected.")
        } catch {
            show("Not sent: \(error.localizedDescription)")
        }
    }
}

let room = ChatRoom(name: UIDevice.current.name)
room.onEvent = { show(describe($0)) }
show(help)

Thread.detachNewThread {
    while let line = readLine() {
        DispatchQueue.main.async { obey(line, in: room) }
    }
    DispatchQueue.main.async {
        room.leave()
        exit(0)
    }
}

RunLoop.main.run()
