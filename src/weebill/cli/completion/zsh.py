"""The script for zsh. It can be evaluated, or saved as `_weebill` in a folder of `fpath`."""

import re
from shlex import quote

from weebill.cli.completion.grammar import Option, Syntax, Value

TEMPLATE = """#compdef weebill
# Completion for weebill. Made by `weebill completion zsh`.

_weebill() {
  local curcontext=$curcontext state state_descr line
  local -A opt_args
  local -a main=(
@MAIN@
  )
  local -a subcommands=(
@SUBCOMMANDS@
  )
  _arguments -C -S $main '1: :->first' '*:: :->rest' && return
  if [[ -n ${opt_args[(i)*-p|*--print]} && -n $state ]]; then  # With -p, every word is the prompt's.
    _arguments -S $main '*:file:_files'
  elif [[ $state == first ]]; then
    _describe subcommand subcommands
  elif [[ $state == rest ]]; then
    case $words[1] in
@CASES@
    *) _arguments -S $main '*:file:_files' ;;
    esac
  fi
}

if [[ $funcstack[1] == _weebill ]]; then
  _weebill "$@"
else
  (( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
  compdef _weebill weebill
fi"""


def script(main: list[Option], subcommands: dict[str, Syntax]) -> str:
    parts = {
        "MAIN": [f"    {spec}" for spec in _specs(main)],
        "SUBCOMMANDS": [f"    {quote(f'{name}:{syntax.help}')}" for name, syntax in subcommands.items()],
        "CASES": [_case(name, syntax) for name, syntax in subcommands.items()],
    }
    return re.sub(r"@([A-Z]+)@", lambda slot: "\n".join(parts[slot[1]]), TEMPLATE)


def _case(name: str, syntax: Syntax) -> str:
    specs = _specs(syntax.options) + ["$main"] * syntax.takes_main_options
    if syntax.verbs:
        specs.append(quote(f"1:action:{_action(Value(syntax.verbs))}"))
    specs.append(quote("*:file:_files" if syntax.takes_files else "*:word:()"))
    return f"    {quote(name)}) _arguments -S {' '.join(specs)} ;;"


def _specs(options: list[Option]) -> list[str]:
    specs = []
    for option in options:
        about = re.sub(r"[\\\[\]:$`]", r"\\\g<0>", option.help)
        for name in option.names:
            spec = f"*{name}[{about}]"  # With the star, it is still offered once it has been given.
            if option.value:
                equals = "=" if name.startswith("--") else ""
                colons = "::" if option.value_is_optional else ":"
                spec = f"*{name}{equals}[{about}]{colons}value:{_action(option.value)}"
            specs.append(quote(spec))
    return specs


def _action(value: Value) -> str:
    if value.choices:
        return f"({' '.join(value.choices)})"
    return {"files": "_files", "folders": "_files -/", "": " "}[value.paths]
