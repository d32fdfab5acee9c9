/// The script needs nothing from the bash-completion package.
enum BashCompletions {
    static func script(for commands: [Syntax]) -> String {
        #"""
        # bash completion for earshot, made by "earshot generate bash".

        # Offers the lines of its input. Not through compgen -W, which would run what a device has put in its name.
        _earshot_offer() {
          local line
          while IFS= read -r line; do
            printf -v line %q "$line"
            if [[ ${line,,} == "${typed,,}"* ]]; then COMPREPLY+=("$line"); fi
          done
        }

        _earshot_words() { _earshot_offer < <(printf '%s\n' "$@"); }

        _earshot() {
          local typed=$2 line=${COMP_LINE:0:COMP_POINT} word words=()
          COMPREPLY=()
          # bash also splits at "=" and ":".
          for word in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
            if [[ $line == [[:space:]]* || ${#words[@]} == 0 ]]; then words+=("$word"); else words[-1]+=$word; fi
            line=${line#*"$word"}
          done

          local command='' option='' ended='' position=0
          for word in "${words[@]:1:${#words[@]}-2}"; do
            if [[ $option ]]; then
              option=''
              continue
            fi
            case $ended$word in
              --) ended=yes ;;
              \#(Completions.optionsWithValues(in: commands).joined(separator: " | "))) option=$word ;;
              -?* | help) ;;
              *) if [[ $command ]]; then position=$((position + 1)); else command=$word; fi ;;
            esac
          done
          word=$ended${words[-1]}
          if [[ ! $option && $word == --*=* ]]; then option=${word%%=*}; fi

          if [[ $option ]]; then
            case $command:$option in
        \#(valueCases(commands).joined(separator: "\n"))
            esac
          elif [[ $word == -* ]]; then
            _earshot_words \#(Option.shared.map(\.spelling).joined(separator: " "))
            case $command in
        \#(commands.compactMap(optionCase).joined(separator: "\n"))
            esac
          else
            case $command:$position in
              :0) _earshot_words \#(commands.map(\.name).joined(separator: " ")) ;;
        \#(commands.flatMap(operandCases).joined(separator: "\n"))
            esac
          fi
        }

        complete -F _earshot earshot
        """#
    }

    private static func valueCases(_ commands: [Syntax]) -> [String] {
        let owners = [("*", Option.shared)] + commands.map { ($0.name, $0.options) }
        return owners.flatMap { name, options in
            options.compactMap { branch("\(name):\($0.spelling)", $0.kind ?? .text) }
        }
    }

    private static func optionCase(_ command: Syntax) -> String? {
        command.options.isEmpty ? nil : branch(command.name, .choice(command.options.map(\.spelling)))
    }

    private static func operandCases(_ command: Syntax) -> [String] {
        command.operandList.enumerated().compactMap { position, operand in
            branch("\(command.name):\(operand.repeats ? "*" : String(position))", operand.kind)
        }
    }

    private static func branch(_ pattern: String, _ kind: ValueKind) -> String? {
        let action: String? =
            switch kind {
            case .text: nil
            case .file: "compopt -o default"
            case .folder: "compopt -o dirnames"
            case .interface: "_earshot_offer < <(\(Completions.interfaceNames))"
            case .peer: "_earshot_offer < <(\(Completions.pairedNames))"
            case .choice(let words): "_earshot_words \(words.joined(separator: " "))"
            }
        return action.map { "      \(pattern)) \($0) ;;" }
    }
}
