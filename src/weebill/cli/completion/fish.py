"""The script for fish."""

from weebill.cli.completion.grammar import Option, Syntax

TEMPLATE = """# Completion for weebill. Made by `weebill completion fish`.

# Prints the words so far that are neither flags nor their values. A prompt begins with "prompt".
function __weebill_words
    set -l words
    set -l is_value false
    for word in (commandline -opc)[2..-1]
        if string match -q -- '-*' $word
            contains -- $word @TAKE_VALUES@; and set is_value true; or set is_value false
            if not set -q words[1]; and contains -- $word -p --print --
                set words prompt
            end
        else if $is_value
            set is_value false
        else if set -q words[1]; or contains -- $word @SUBCOMMANDS@
            set -a words $word
        else
            set words prompt
        end
    end
    string join \\n -- $words
end

# Whether the subcommand is one of these, where "none" stands for no word yet.
function __weebill_in
    set -l words (__weebill_words) none
    contains -- $words[1] $argv
end

function __weebill_just_after
    set -l words (__weebill_words)
    test "$words" = $argv[1]
end

function __weebill_folders
    __fish_complete_directories (commandline -ct | string replace -r -- '^-.*?=' '')
end

complete -c weebill -e
complete -c weebill -f"""


def script(main: list[Option], subcommands: dict[str, Syntax]) -> str:
    options = main + [option for syntax in subcommands.values() for option in syntax.options]
    take_values = dict.fromkeys(name for option in options if option.value for name in option.names)
    head = TEMPLATE.replace("@TAKE_VALUES@", " ".join(take_values))
    with_main = [name for name, syntax in subcommands.items() if syntax.takes_main_options]
    with_files = [name for name, syntax in subcommands.items() if syntax.takes_files and not syntax.verbs]
    rules = [(f"__weebill_in none prompt {' '.join(with_main)}", _option(option)) for option in main]
    rules.append((f"__weebill_in prompt {' '.join(with_files)}", "-F"))
    for name, syntax in subcommands.items():
        rules.append(("__weebill_in none", f"-a {name} -d {_quote(syntax.help)}"))
        rules += [(f"__weebill_in {name}", _option(option)) for option in syntax.options]
        if syntax.verbs:
            rules.append((f"__weebill_just_after {name}", f"-a {_quote(' '.join(syntax.verbs))}"))
        if syntax.verbs and syntax.takes_files:
            rules.append((f"__weebill_in {name}; and not __weebill_just_after {name}", "-F"))
    lines = [f"complete -c weebill -n {_quote(condition)} {what}" for condition, what in rules]
    return "\n".join([head.replace("@SUBCOMMANDS@", " ".join(subcommands)), *lines])


def _option(option: Option) -> str:
    parts = [_name(name) for name in option.names]
    if option.value and option.value.choices:
        parts.append(f"-x -a {_quote(' '.join(option.value.choices))}")
    elif option.value and not option.value_is_optional:
        parts.append(
            {"files": "-r -F", "folders": "-x -a '(__weebill_folders)'", "": "-x"}[option.value.paths]
        )
    return " ".join([*parts, "-d", _quote(option.help)] if option.help else parts)


def _name(flag: str) -> str:
    kind = "-l" if flag.startswith("--") else "-s" if len(flag) == 2 else "-o"
    return f"{kind} {flag.lstrip('-')}"


def _quote(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
