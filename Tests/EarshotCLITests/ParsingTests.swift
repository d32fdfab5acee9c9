import Earshot
import EarshotApp
import Testing

@testable import EarshotCLI

@Suite struct ParsingTests {
    private func parse(_ line: String) throws -> Arguments? {
        let request = try Invocation(
            parsing: line.split(separator: " ").map(String.init), commands: EarshotCommand.commands)
        if case .run(_, let arguments) = request { return arguments } else { return nil }
    }

    @Test(arguments: [
        ("5", 5.0), ("0.5", 0.5), ("1h", 3600), ("1H 30m", 5400), ("500ms", 0.5), (" 2 min ", 120), ("1d", 86_400),
    ])
    func aTimeIsReadAsPeopleTypeIt(typed: String, seconds: Double) throws {
        #expect(try Arguments(values: [.timeout: [typed]]).seconds(.timeout) == .seconds(seconds))
    }

    @Test(arguments: ["", "0", "-1", "h", "1x", "1h30", "1,5", "nan"]) func aTimeThatIsNoneSaysWhatToType(typed: String)
        throws
    {
        let error = try #require(throws: CommandError.self) {
            try Arguments(values: [.timeout: [typed]]).seconds(.timeout)
        }
        #expect(error.message.contains("1h30m"))
    }

    @Test(arguments: 1...8) func aPasteIsOneTextHoweverItIsCut(size: Int) {
        let bytes = Array("\u{1B}[200~é\r\n/quit\r\u{1B}[201~x".utf8)
        var (keys, seen) = (KeyDecoder(), [String]())
        for start in stride(from: 0, to: bytes.count, by: size + 1) {
            keys.add(Array(bytes[start...].prefix(size + 1)))
            while let next = keys.takePaste() ?? keys.next().map(String.init) { seen.append(next) }
        }
        #expect(seen == ["é\n/quit", "x"])
    }

    @Test func optionsStandAnywhereAndInEitherForm() throws {
        let arguments = try #require(try parse("--json chat a --name=x=y --interface lo b --interface eth0 -- --stay"))
        #expect(arguments.operands == ["a", "b", "--stay"] && arguments.text(.name) == "x=y")
        #expect(arguments.values[.interface] == ["lo", "eth0"] && arguments.has(.json) && !arguments.has(Chat.stay))
    }

    @Test(arguments: [
        ("caht", #"Did you mean "chat"?"#), ("peer", #"Did you mean "peers"?"#),
        ("chat --jsno", #"Did you mean "--json"?"#),
        ("chat -name x", #"Did you mean "--name"?"#), ("chat --watch", #"It goes after the command "peers"."#),
        ("xyzzy", "See earshot --help."), ("chat --name", "--name needs a value"),
        ("chat --name --json", "--name needs a value"),
        ("chat --json=1", "takes no value"), ("ping", "PEER is missing"), ("ping Living Room", "put quotes round"),
    ])
    func aMistakeGetsAHint(line: String, hint: String) throws {
        let error = try #require(throws: CommandError.self) { try parse(line) }
        #expect(error.isUsage && error.message.contains(hint), "\(error.message)")
    }

    @Test(arguments: ["0", "-1", "nan", "soon", "1,5"])
    func aBadTimeIsRefused(text: String) {
        #expect(throws: CommandError.self) { try Arguments(values: [.timeout: [text]]).seconds(.timeout) }
    }

    @Test func sizesAreReadAsGNUToolsReadThem() {
        let sizes = ["0", "1500", "1.5k", "2M", "2 MiB", "2MB", "99999E", "", "M", "-1", "1X", "1,5M"].map(
            Int64.init(size:))
        #expect(sizes == [0, 1500, 1536, 2 << 20, 2 << 20, 2_000_000, .max, nil, nil, nil, nil, nil])
        #expect(
            [1, 1023, 1536, 5 << 30, Int64.max].map(\.inBytes) == [
                "1 byte", "1023 bytes", "1.5 KiB", "5.0 GiB", "8.0 EiB",
            ])
    }

    @Test(arguments: [
        (#""$HOME/Téléchargements""#, "/h/Téléchargements"), ("$HOME/dl", "/h/dl"), (#""${HOME}/my dl""#, "/h/my dl"),
        ("'/srv/dl'\r", "/srv/dl"), (#""$HOME/""#, nil), (#""relative""#, nil),
    ])
    func theDownloadsFolderIsReadFromTheDesktopsSettings(value: String, folder: String?) {
        #expect(downloadsFolder(inSettings: "# a comment\nXDG_DOWNLOAD_DIR=\(value)\n", home: "/h") == folder)
    }

    @Test func aCharacterSplitBetweenReadsReachesATerminalWholeAndHarmless() {
        var screen = ScreenText()
        let shown = Array("é😀\n\u{9B}".utf8).flatMap { screen.escape([$0]) } + screen.finish()
        #expect(String(decoding: shown, as: UTF8.self) == "é😀\n\\u{9B}")
    }

    @Test func typedLinesAreCommandsOnlyWithOneSlash() {
        #expect(ChatLine(typed: "/Accept  Living Room ") == .command(.accept, "Living Room"))
        #expect(ChatLine(typed: "//etc is a folder") == .message("/etc is a folder"))
        #expect(ChatLine(typed: "  ") == .nothing)
        #expect(ChatLine(typed: "/acept") == .unknown(hint: "There is no command /acept. Did you mean /accept?"))
    }

    @Test func aStraySpaceBeforeACommandSendsNothingToEveryone() {
        #expect(ChatLine(typed: " /to kitchen secret") == .command(.to, "kitchen secret"))
        #expect(ChatLine(typed: "\t/to kitchen one\ntwo") == .command(.to, "kitchen one\ntwo"))
        #expect(
            ChatLine(typed: " /too kitchen secret") == .unknown(hint: "There is no command /too. Did you mean /to?"))
        #expect(ChatLine(typed: "  // a comment") == .message("  // a comment"))
        #expect(ChatLine(typed: "  indented") == .message("  indented"))
    }
}

@Suite struct NamingTests {
    private let id = PeerID("abcdef01" + String(repeating: "2", count: 56))!
    private let lookalike = PeerID("abcdef01" + String(repeating: "3", count: 56))!

    @Test func aNameMatchesInAnyCaseAndNormalization() {
        for text in ["KÜCHE STRASSE", "ku\u{308}che straße", "ABCD", id.description] {
            #expect(PeerName(text: text).matches(id: id, name: "Küche Straße"), "\(text)")
        }
        for text in ["Küche", "abc", lookalike.description] {
            #expect(!PeerName(text: text).matches(id: id, name: "Küche Straße"), "\(text)")
        }
    }

    @Test func idsThatStartAlikeAreShownUntilTheyDiffer() {
        #expect(id.distinctStart(among: [id]) == "abcdef01")
        #expect(id.distinctStart(among: [lookalike]) == "abcdef012222")
    }

    @Test func jsonIsValidAndHarmlessOnATerminal() {
        #expect(JSON.string("\"\\\n\u{1B}\u{9B}\u{202E}é😀").description == #""\"\\\n\u001b\u009b\u202eé😀""#)
    }

    @Test func aNameIsQuotedForTheShellWhenItMustBe() {
        #expect(shellWord("pi-4") == "pi-4" && shellWord("Ann's $PC") == #"'Ann'\''s $PC'"#)
    }
}
