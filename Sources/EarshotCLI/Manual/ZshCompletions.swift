enum ZshCompletions {
    static func script(for commands: [Syntax]) -> String {
        #"""
        #compdef earshot
        # zsh completion for earshot, made by "earshot generate zsh".

        _earshot_peers() {
          local -a expl names=(${(f)"$(\#(Completions.pairedNames))"})
          _wanted peers expl 'paired device' compadd -M 'm:{[:lower:]}={[:upper:]}' -a names
        }

        _earshot() {
          local curcontext=$curcontext state state_descr line
          local -A opt_args
          local -a commands=(
            \#(commands.map { shellWord("\($0.name):\($0.summary)") }.joined(separator: "\n    "))
          )
          local -a shared=(
            \#(Option.shared.map(specification).joined(separator: "\n    "))
          )
          _arguments -C -S $shared '(-)1: :->command' '(-)*:: :->rest' && return
          case $state:$words[1] in
            command:* | rest:help) _describe command commands ;;
            \#(commands.map(branch).joined(separator: "\n    "))
            *) return 1 ;;
          esac
        }

        # Either loaded from fpath, at the first Tab, or sourced.
        if [[ $funcstack[1] == _earshot ]]; then _earshot "$@"; else compdef _earshot earshot; fi
        """#
    }

    private static func branch(_ command: Syntax) -> String {
        let operands = command.operandList.map {
            shellWord("\($0.repeats ? "*" : ""):\($0.placeholder):\(action($0.kind))")
        }
        let words = ["_arguments -S $shared"] + command.options.map(specification) + operands
        return "rest:\(command.name))\n      \(words.joined(separator: " \\\n        ")) ;;"
    }

    private static func specification(_ option: Option) -> String {
        let help = "[\(option.help.escaping("[]\\"))]"
        guard let value = option.value, let kind = option.kind else { return shellWord(option.spelling + help) }
        return shellWord("\(option == .interface ? "*" : "")\(option.spelling)=\(help):\(value):\(action(kind))")
    }

    private static func action(_ kind: ValueKind) -> String {
        switch kind {
        case .text: " "
        case .file: "_files"
        case .folder: "_files -/"
        case .interface: "_net_interfaces"
        case .peer: "_earshot_peers"
        case .choice(let words): "(\(words.joined(separator: " ")))"
        }
    }
}
