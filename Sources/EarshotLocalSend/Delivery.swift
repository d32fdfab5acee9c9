import Earshot
import EarshotFoundation
import EarshotHTTP

/// Sends one text, or one selection of files, to a device. Its calls block.
struct Delivery {
    /// One file of the offer.
    private struct Item {
        var info: FileInfo
        /// Gives what reads it from its start.
        let open: () throws -> (Int) throws -> [UInt8]
    }

    let device: LocalSendDevice
    let client: Client
    let sender: DeviceInfo
    let options: LocalSend.SendingOptions

    private var name: String { device.name.escapedForDisplay }

    func send(_ text: String) throws {
        let (id, size) = (Secret().text, Int64(text.utf8.count))
        let info = FileInfo(
            id: id, fileName: "\(id).txt", size: size, fileType: "text/plain", sha256: Secret.digest(of: text),
            preview: text)
        let item = Item(info: info) {
            var rest = Array(text.utf8)[...]
            return { count in
                defer { rest = rest.dropFirst(count) }
                return Array(rest.prefix(count))
            }
        }
        // The app shows the offer's preview and wants no file. Others take it as one.
        guard let permit = try offer([item]) else { return }
        if let failure = upload([item], with: permit, progress: { _ in }).failure { throw failure }
    }

    /// - Throws: If nothing was accepted. A later failure is in the outcome.
    func send(_ selection: FileSelection, progress: @escaping (Int64) -> Void) throws -> LocalSendOutcome {
        let entries = selection.entries
        var skipped = selection.skipped.map { (path: $0.path, reason: $0.reason) }
        var items: [Item] = []
        guard selection.summary.fileCount <= CheckedOffer.mostFiles else {
            throw EarshotError(
                .tooLarge,
                "LocalSend is sent at most \(CheckedOffer.mostFiles) files at a time. Pack them into an archive.")
        }
        for (index, entry) in entries.enumerated() {
            let isEmptyFolder =
                entry.kind == .folder
                && entries.dropFirst(index + 1).first?.path.utf8.starts(with: "\(entry.path)/".utf8) != true
            if entry.kind == .link || isEmptyFolder {
                skipped.append((entry.path, "LocalSend carries no \(isEmptyFolder ? "empty folder" : "link")"))
            }
            guard entry.kind == .file else { continue }
            do { items.append(try item(entry, number: index)) } catch let error as EarshotError {
                skipped.append((entry.path, String(error.message.split(separator: ": ").last?.dropLast() ?? "")))
            }
        }
        guard !items.isEmpty else {
            throw EarshotError(.invalidArgument, "There is no file in that which LocalSend could carry.")
        }
        guard let permit = try offer(items) else { throw EarshotError(.declined, "\(name) wants none of the files.") }
        var outcome = upload(items, with: permit, progress: progress)
        outcome.skipped = skipped + outcome.skipped
        return outcome
    }

    /// The checksum goes with the offer, so each file is read twice.
    private func item(_ entry: SelectedEntry, number: Int) throws -> Item {
        let checksum = SHA256()
        var reader = try entry.open()
        while case let bytes = try reader.read(upTo: 256 << 10), !bytes.isEmpty {
            if client.cancellation.isCancelled { throw CancellationError() }
            checksum.add(bytes)
        }
        // Some receivers only show a file of text, and do not store it.
        let type = MediaType.of(entry.path)
        let info = FileInfo(
            id: String(100_000_000 + number), fileName: entry.path, size: entry.byteCount,
            fileType: type.contains("charset") ? "application/octet-stream" : type, sha256: checksum.finish(),
            metadata: .init(
                modified: entry.modified.formatted(Date.ISO8601FormatStyle(includingFractionalSeconds: true))))
        return Item(info: info) {
            var reader = try entry.open()
            return { try reader.read(upTo: $0) }
        }
    }

    /// Nil if no file is wanted.
    private func offer(_ items: [Item]) throws -> UploadPermit? {
        let request = UploadRequest(
            info: sender, files: Dictionary(uniqueKeysWithValues: items.map { ($0.info.id ?? "", $0.info) }))
        let answer: Client.Answer
        do {
            answer = try client.ask(
                "prepare-upload", ["pin": options.pin], json: request, within: options.patience,
                answerLimit: CheckedOffer.mostBytes)
        } catch EarshotError.Code.timedOut where client.hasSent && items[0].info.preview != nil {
            // The app shows a text at once, and answers only when its person closes that. Cancelling would take it away.
            throw EarshotError(
                .unconfirmed, "\(name) was handed the text and has not answered. It may be on its screen already.")
        } catch {
            if client.hasSent { cancel(session: nil) }
            throw EarshotError.Code.timedOut ~= error
                ? EarshotError(.timedOut, "Nobody at \(name) has answered in time.") : named(error)
        }
        switch answer.status {
        case 200:
            guard let permit = try? JSONDecoder().decode(UploadPermit.self, from: answer.body) else {
                throw EarshotError(.invalidData, "\(name) has answered with something other than a session.")
            }
            return items.contains { permit.files[$0.info.id ?? ""] != nil } ? permit : nil
        case 204: return nil
        case 401:
            throw LocalSend.PINNeeded(
                message: options.pin == nil ? "\(name) wants a PIN." : "\(name) says that the PIN is wrong.")
        case 403: throw EarshotError(.declined, "\(name) declined.")
        case 409: throw EarshotError(.busy, "\(name) is busy with another transfer.")
        case 429: throw EarshotError(.tooManyAttempts, "\(name) has had too many requests, or wrong PINs.")
        default: throw EarshotError(.requestFailed, "\(name) has refused the offer with status \(answer.status).")
        }
    }

    private func upload(_ items: [Item], with permit: UploadPermit, progress: @escaping (Int64) -> Void)
        -> LocalSendOutcome
    {
        var outcome = LocalSendOutcome()
        progress(0)
        for item in items {
            guard let token = permit.files[item.info.id ?? ""] else {
                outcome.skipped.append((item.info.fileName, "the other device did not want it"))
                continue
            }
            do {
                let read = try item.open()
                var position = outcome.byteCount
                let query: KeyValuePairs<String, String?> = [
                    "sessionId": permit.sessionId, "fileId": item.info.id, "token": token,
                ]
                let answer = try client.request(
                    "upload", query, type: "application/octet-stream", size: item.info.size, within: nil
                ) {
                    let bytes = try read($0)
                    position += Int64(bytes.count)
                    progress(position)
                    return bytes
                }
                try check(answer.status, of: item.info.fileName.escapedForDisplay)
            } catch let error as EarshotError where error.code == .requestFailed {
                // It is about this one file, so the others still get their turn.
                outcome.failure = outcome.failure ?? error
                continue
            } catch {
                outcome.failure = named(error)
                break
            }
            outcome.fileCount += 1
            outcome.byteCount += item.info.size
        }
        if outcome.failure != nil { cancel(session: permit.sessionId) }
        return outcome
    }

    private func check(_ status: Int, of file: String) throws {
        switch status {
        case 200, 204: return
        case 403, 409: throw EarshotError(.declined, "\(name) has cancelled the transfer.")
        case 422: throw EarshotError(.invalidData, "\(name) has found that \(file) does not match its checksum.")
        default: throw EarshotError(.requestFailed, "\(name) could not store \(file) (status \(status)).")
        }
    }

    /// Until it hears this, the other device takes nobody else's files.
    private func cancel(session: String?) {
        client.cancellation = Client.Cancellation()
        _ = try? client.request(
            "cancel", ["sessionId": session], type: "application/json", size: 0, within: .seconds(2)
        ) { _ in [] }
    }

    private func named(_ error: any Error) -> any Error {
        guard let error = error as? EarshotError,
            [.unreachable, .disconnected, .timedOut, .wrongIdentity].contains(error.code)
        else { return error }
        let what = [.unreachable, .wrongIdentity].contains(error.code) ? "cannot be reached" : "was cut off"
        return EarshotError(error.code, "\(name) \(what) at \(device.address): \(error.message)")
    }
}
