/// What the scripts of the three shells share.
enum Completions {
    /// A pipeline that prints one paired device's name a line. Unlike looking for devices, it is instant and silent.
    static let pairedNames = "command earshot trusted 2>/dev/null | sed 's/^[^ ]*  //; /^(not met yet)$/d'"

    #if os(macOS)
        static let interfaceNames = "command ifconfig -l | xargs -n1 | sed 's/^lo0$/lo/'"
    #else
        static let interfaceNames = "command ls /sys/class/net 2>/dev/null"
    #endif

    /// Each spelling once, since a script must skip these options' values before it knows the command.
    static func optionsWithValues(in commands: [Syntax]) -> [String] {
        let options = Option.shared + commands.flatMap(\.options)
        return Set(options.filter { $0.value != nil }.map(\.spelling)).sorted()
    }
}

extension String {
    /// With a backslash before each of these characters.
    func escaping(_ special: String) -> String {
        map { special.contains($0) ? "\\\($0)" : String($0) }.joined()
    }
}
